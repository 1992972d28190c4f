/* Which parts of a placement a unit's sandbox settings allow. Pure. */
#pragma once

#include "lib/json.h"

typedef struct Sandbox {
	bool loads_library;
	bool sets_mask, sets_policy; /* from inside */
	char hindered[512];          /* the setting that forbids a part, in words; or empty */
} Sandbox;

/* `unit` has the properties of systemd_properties(). `library` and `pages` are paths. */
Sandbox sandbox_of(const json_t *unit, const char *library, const char *pages);
