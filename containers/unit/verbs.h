/* The verbs of numapin-unit. */
#pragma once

#include "client/cli/command.h"
#include "containers/unit/systemd.h"

/* Under systemd's runtime folder: a file of variables for each unit that is starting. */
#define VARIABLES_FOLDER "numapin-units"

/* `words` are the command line that `arguments` came from, without the command's name. */
int unit_manage(Systemd *systemd, const Arguments *arguments, char *const *words, Error *error);
int unit_unmanage(Systemd *systemd, const Arguments *arguments, Error *error);
void unit_list(const Systemd *systemd, bool as_json);

/* For numapin-unit@.service. It returns once the unit's process has its lease, and fails no start.
 */
void unit_place(Systemd *systemd, const char *name);
