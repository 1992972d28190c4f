/* One run of numapin-probe, watched from the event loop. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/probe/case.h"

typedef struct Child Child;

/*
 * Called once the process is gone, and may free the child. `result` is the setup's record with a
 * status and numbers; a crash, a hang or nonsense comes as RECORD_FAILED.
 */
typedef void (*ChildDone)(const Record *result, bool overdue, void *userdata);

/* With `setup` NULL it only asks for the version of oneDNN. */
int child_start(sd_event *event, const Setup *setup, uint64_t time_limit, ChildDone done,
		void *userdata, Child **ret_child, Error *error);

/* `done` follows, from the event loop. */
void child_kill(Child *child);

/* Kills it, and does not call back. */
void child_free(Child *child);
DEFINE_CLEANUP(Child *, child_free)
