/* Export, import and forget, for records and profiles. A file is a JSON object with a list. */
#pragma once

#include "client/calls/client.h"
#include "client/cli/command.h"

typedef struct Collection {
	const char *noun; /* for one item */
	const char *list; /* the array's name, in files and in calls */
	const char *list_method, *import_method, *forget_method;
	const char *stage_method; /* takes what does not fit one call; NULL where all do */
	const char *nothing_to_export, *how_to_narrow;
	size_t items_max, bytes_max, values_max; /* of a file: no export exceeds them either */
	void (*review)(const json_t *item); /* notes what an import would refuse; may be NULL */
} Collection;

extern const Collection record_collection, profile_collection;

/* Takes over `filter`, and prints the reply's notes. */
int exchange_list(const Collection *collection, json_t *filter, json_t **ret_reply, Error *error);

/* The file is the command's second word, and "-" a standard stream. These take over `filter`. */
int exchange_export(const Collection *collection, const Arguments *arguments, json_t *filter,
		    Error *error);
int exchange_import(const Collection *collection, const Arguments *arguments, Error *error);
int exchange_forget(const Collection *collection, const Arguments *arguments, json_t *filter,
		    Error *error);

/*
 * Reads the collection's array, and gives each item that names no fingerprint the file's. A bare
 * array is taken too. The items are checked by the method that gets them.
 */
int exchange_read(const Collection *collection, const char *path, json_t **ret_items, Error *error);
int exchange_write(const Collection *collection, const char *path, json_t *items, Error *error);

/* Reads a file and sends most of it ahead. The rest is for the client's next call. */
int exchange_stage(const Collection *collection, const char *path, Client *client,
		   json_t **ret_rest, Error *error);

/* Puts the file's name before a message about what it holds. That is a failure, not bad usage. */
int exchange_blame_file(const char *path, int code, Error *error);

/* Readers of a regular file see the old text or the new, never a part, also after a failure. */
int exchange_write_text(const char *path, const char *text, Error *error);
