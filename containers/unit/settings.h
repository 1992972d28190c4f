/* A unit's variables, command and limits, as systemd will apply them. */
#pragma once

#include "client/cli/command.h"
#include "containers/container.h"
#include "containers/unit/sandbox.h"
#include "containers/unit/systemd.h"

/* The value that Environment= gives a variable; NULL for none. */
const char *unit_own_variable(const json_t *unit, const char *name);

/* The words of the first ExecStart=. */
const json_t *unit_command(const json_t *unit);

Sandbox unit_sandbox(const Systemd *systemd, const json_t *unit);

/* Fills in the variables, the guess and the budget. `skipped` is numapin's own EnvironmentFile=. */
int unit_describe(Systemd *systemd, const json_t *unit, const char *skipped, Container *container,
		  Error *error);
