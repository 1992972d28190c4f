/* One Varlink call, as a method sees it. */
#pragma once

#include "daemon/api/api.h"
#include "daemon/api/long-reply.h"
#include "daemon/api/peer.h"
#include "daemon/api/staged.h"

typedef struct Call Call;

struct Call {
	Api *api;
	const Peer *peer;
	json_t *parameters; /* an object, with no field that the interface does not list */
	bool more;          /* the caller takes several replies */
	StagedRecords *staged;

	/*
	 * A method that returns 0 without having replied answers later. It sets these, and if the
	 * caller hangs up first, cancel() runs and the call is gone.
	 */
	void (*cancel)(Call *call);
	void *userdata;
};

/* A negative errno, with `error`, is sent as the error that lib/varlink.h names for it. */
typedef int (*Method)(Call *call, Error *error);

/* These take over `parameters`, and end the call: do not use it again. They return 0. */
int call_reply(Call *call, json_t *parameters);
int call_reply_with_fd(Call *call, json_t *parameters, int fd);         /* closes `fd` */
int call_reply_long(Call *call, json_t *parameters, LongReply *arrays); /* not `arrays` */
int call_fail(Call *call, int code, const Error *error);
/* With one of the errors of org.varlink.service, which each name one thing. */
int call_fail_standard(Call *call, const char *name, const char *field, const char *value);

/*
 * A reply that more will follow; dropped unless call->more. Returns -ENOBUFS when the caller has
 * left too much unread. It never runs cancel().
 */
int call_notify(Call *call, json_t *parameters);

/* Returns -EPERM, and says that only administrators may `action`, unless the caller is one. */
int call_require_admin(const Call *call, const char *action, Error *error);
