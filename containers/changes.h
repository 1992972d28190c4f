/* What numapin has changed in an object such as a container's variables: {name: [old, new]}. */
#pragma once

#include "client/job/variables.h"

/* Adds a NAME=VALUE. Of two with one name the last counts, and one without "=" is dropped. */
int variables_add(Variables *variables, const char *entry);

/* A field that is absent on one side is null there. */
json_t *changes_between(const json_t *before, const json_t *after);

/* Each leaves alone a field that somebody else has changed since. */
void changes_apply(const json_t *changes, json_t *object);
void changes_undo(const json_t *changes, json_t *object);
