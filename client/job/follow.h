/* Has a job load libnumapin-follow.so, and tells the library what it needs to know. */
#pragma once

#include "client/job/variables.h"

#define FOLLOW_LIBRARY "libnumapin-follow.so"
#define FOLLOW_MODES "auto|all|none"
#define OPTION_FOLLOW "follow", FOLLOW_MODES, "have thread counts follow the lease"

/* NULL where it is not installed. */
char *follow_find_library(void);

/* The paths and the pid are as the job sees them. */
typedef struct FollowSetup {
	const char *library, *page;
	const char *mode;
	pid_t first_pid;
	const json_t *placement;
	bool mask_alone; /* see environment_leave_to_mask() */
} FollowSetup;

/*
 * Call this before the plan's variables are set. Without a library, it removes the setup of an
 * outer numapin.
 */
int follow_set_variables(Variables *variables, const FollowSetup *setup);

/* The same for this process. `page` may be empty. */
int follow_apply(const char *mode, const char *page, const json_t *placement, bool mask_alone);
