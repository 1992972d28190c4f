/*
 * When a launch last waited to have doubtful records measured again. On a host that is always busy
 * they stay doubtful, and an embedded daemon remembers nothing, so this is a file for each class.
 */
#pragma once

#include "daemon/probe/scope.h"

/* `directory` is the host's own and may be NULL, in which case none is ever due. */
bool retry_is_due(const char *directory, const Scope *scope, uint64_t now);
void retry_note(const char *directory, const Scope *scope);
