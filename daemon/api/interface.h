/* The texts of the interfaces that the service answers, and what they declare. */
#pragma once

#include "lib/json.h"

#define SERVICE_INTERFACE "org.varlink.service"

/* NULL for any other interface. */
const char *interface_description(const char *interface);

/* The text that follows the bracket which opens the method's parameters, or NULL. */
const char *interface_parameters(const char *description, const char *method);

/* The first field of `object` that such a text does not declare, or NULL. */
const char *interface_find_unknown(const char *fields, json_t *object);

/*
 * Makes a note of each field in `list` that the manager's `type` lacks. That is no error, since a
 * later version may have written it, but it may as well be a slip of the pen. `*unknown` starts as
 * NULL, and the entries are numbered after `earlier` ones.
 */
void interface_collect_unknown(const char *type, const json_t *list, size_t earlier,
			       json_t **unknown);
void interface_note_unknown(json_t *unknown, json_t *notes);
/* A misspelt field is the likely cause of a missing one. */
void interface_hint_unknown(json_t *unknown, Error *error);
