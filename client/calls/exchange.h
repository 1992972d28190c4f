/* Export, import and forget, for records and profiles. A file is a JSON object with a list. */
#pragma once

#include "client/cli/command.h"

typedef struct Collection {
	const char *noun; /* for one item */
	const char *list; /* the array's name, in files and in calls */
	const char *list_method, *import_method, *forget_method;
	const char *nothing_to_export;
} Collection;

/* The file is the command's second word, and "-" a standard stream. These take over `filter`. */
int exchange_export(const Collection *collection, const Arguments *arguments, json_t *filter,
		    Error *error);
int exchange_import(const Collection *collection, const Arguments *arguments, Error *error);
int exchange_forget(const Collection *collection, const Arguments *arguments, json_t *filter,
		    Error *error);

/*
 * Reads the array called `list`, and gives each item that names no fingerprint the file's. A bare
 * array is taken too. The items are checked by the method that gets them.
 */
int exchange_read(const char *path, const char *list, json_t **ret_items, Error *error);

/* Readers of a regular file see the old text or the new, never a part, also after a failure. */
int exchange_write_text(const char *path, const char *text, Error *error);
