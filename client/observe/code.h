/* Where threads are in their code, by the kernel's sampling clock. It does not stop them. */
#pragma once

#include "client/observe/sample.h"

typedef void CodeHandler(pid_t pid, uintptr_t address, void *userdata);

/*
 * Watches some of the threads for a fifth of a second, and calls `handler` for each millisecond
 * that one runs outside the kernel. Where perf_event_open() is refused, it returns false at once.
 */
bool code_sample(const Thread *const *threads, size_t count, CodeHandler *handler, void *userdata);
