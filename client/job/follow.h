/* Has a job load libnumapin-follow.so, and tells the library what it needs to know. */
#pragma once

#include "client/cli/command.h"

#define OPTION_FOLLOW "follow", "auto|all|none", "have thread counts follow the lease"

/* Before the plan's variables are set. Without a page in the reply, it undoes an outer launch's. */
int follow_apply(const Arguments *arguments, const json_t *reply);
