/* A bundle's config.json: the container that it describes, and numapin's edits to it. */
#pragma once

#include "containers/container.h"

/* Whether it is a pod's placeholder, or a pod of containerd's, which is numapin-nri's. */
bool bundle_is_exempt(const json_t *config);

/* Fills in all that the file says. `container` has its id already. */
int bundle_read_container(const json_t *config, Container *container, Error *error);

/*
 * Writes the container's variables and the adjustment into it, and records the edits beside the
 * specification's own fields, where no image can put any.
 */
int bundle_edit(json_t *config, const Container *container, const Adjustment *adjustment);

/* Takes back the edits of an earlier run of the same bundle. */
int bundle_undo(json_t *config);

/* Repeats the edits of the variables in the "process" object of an exec. */
int bundle_edit_process(const json_t *config, json_t *process);

/* Empty where it has none. */
const char *bundle_lease(const json_t *config);
