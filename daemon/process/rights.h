/* Whose a process is, and who may move it. */
#pragma once

#include "lib/proc.h"

/* Its effective user, or -1 if it is gone. */
uid_t process_owner(pid_t pid);

/* The user of a process that has no more rights than that user; else root, or -1 if it is gone. */
uid_t process_plain_owner(pid_t pid);

/* Returns -EPERM unless the kernel would let `uid` set the affinity of this process or thread. */
int uid_check_move(uid_t uid, pid_t pid);
