/* Reads priorities from the kernel. What cannot be read is the default. */
#pragma once

#include "daemon/model/lease.h"

/* `root` stands before every path that is read: "" but in tests. */
Priority priority_of_thread(const char *root, pid_t pid, pid_t tid);

/*
 * The highest priority among the job's processes that have used some CPU time. An idle wrapper
 * script thus does not hide that it started the job under nice.
 */
Priority priority_of_job(const Lease *lease);
