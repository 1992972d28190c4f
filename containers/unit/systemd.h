/* What numapin-unit asks of systemd, over sd-bus. */
#pragma once

#include <systemd/sd-bus.h>

#include "lib/json.h"

#define UNIT_NAME_MAX 256

/* Zeroed, with `user` set as wanted, it connects at its first use. */
typedef struct Systemd {
	bool user;
	sd_bus *bus;
} Systemd;

void systemd_close(Systemd *systemd);

/* Calls a method of the manager. Its reply's values come as an array; `ret_values` may be NULL. */
int systemd_call(Systemd *systemd, json_t **ret_values, Error *error, const char *method,
		 const char *types, ...);

/*
 * All properties of a unit, or for NULL of the manager, by their names. A structure is an array.
 * systemd loads the unit for this; where there is none, "LoadState" says so.
 */
int systemd_properties(Systemd *systemd, const char *unit, json_t **ret_properties, Error *error);

/* One property of the interface "Unit" or "Service"; NULL on failure. */
json_t *systemd_property(Systemd *systemd, const char *unit, const char *interface,
			 const char *name);

/* Whether a start, a stop or a restart is under way. */
bool systemd_has_job(Systemd *systemd, const char *unit);
