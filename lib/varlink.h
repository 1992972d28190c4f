/* Varlink's framing, JSON objects that each end in a NUL, and the errors of our interface. */
#pragma once

#include <sys/un.h>

#include "lib/json.h"

#define VARLINK_INTERFACE "io.numapin.Manager"
/* An embedded daemon answers it with a space. One that is still starting ignores it. */
#define VARLINK_PING_SIGNAL SIGURG
/* Beside "parameters" in an embedded daemon's messages: what its user must hear in any case. */
#define VARLINK_NOTICE "notice"
#define SOCKET_NAME "numapin/numapin.sock"
#define DEFAULT_SOCKET "/run/" SOCKET_NAME

/* The limits on a call. */
#define VARLINK_CALL_MAX (4U << 20)
#define VARLINK_DEPTH_MAX 16
#define VARLINK_VALUES_MAX 200000
/* The measurements that StageRecords gathers for one call. */
#define VARLINK_RECORDS_MAX 250000

int socket_address(const char *path, struct sockaddr_un *ret_address, Error *error);

/* Bytes that have arrived and are not yet a message. Zeroed, it is empty. */
typedef struct VarlinkBuffer {
	char *data;
	size_t size;
	size_t dropped,
		capacity; /* of the allocation, which begins `dropped` bytes before `data` */
	size_t scanned;   /* no NUL stands before this */
} VarlinkBuffer;

void varlink_buffer_clear(VarlinkBuffer *buffer);
int varlink_buffer_append(VarlinkBuffer *buffer, const void *data, size_t size);
void varlink_buffer_drop(VarlinkBuffer *buffer, size_t size);
int varlink_buffer_append_json(VarlinkBuffer *buffer, const json_t *value);
int varlink_buffer_append_message(VarlinkBuffer *buffer, const json_t *message);
bool varlink_buffer_has_message(VarlinkBuffer *buffer);

/*
 * Returns 1 with the next message, or 0 when it has not all arrived. Returns -EBADMSG for what is
 * no JSON object and, if `limited`, -EMSGSIZE for a message past the limits on a call.
 */
int varlink_buffer_take(VarlinkBuffer *buffer, bool limited, json_t **ret_message, Error *error);

/*
 * A method's negative errno is its Varlink error, and comes out of the client's call again:
 *   -EINVAL InvalidRequest    -EBUSY NoRoom           -ERANGE NeverFits    -EPERM NotAllowed
 *   -ENOENT NotFound          -ESRCH NoSuchProcess    -EDQUOT LimitReached -ENODATA NotProbed
 *   -EOPNOTSUPP NotSupported  -ETXTBSY TooManyThreads -ENOBUFS FellBehind
 * -EUSERS is LimitReached with "temporary". Any other is Failed, which comes out as -EIO.
 */
const char *varlink_error_name(int code);
int varlink_error_code(const char *name);
