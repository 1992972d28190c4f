/* What the methods that wait for the store have in common. */
#pragma once

#include "daemon/api/call.h"

/*
 * Answers once the store calls store_call_done() with the call, after `started` has come from one
 * of its functions. Takes over `reply`, whose field `counter` gets the count.
 */
int store_call_wait(Call *call, int started, json_t *reply, const char *counter);
void store_call_done(int result, const Error *error, void *userdata);

/* Fails where nothing could outlast the call: embedded, for a user without a state folder. */
int store_call_require_folder(const Call *call, Error *error);

/* An array that holds store_problem() and store_notice(), as far as there are any. */
json_t *store_notes(const Store *store);

/* Says, unless `count` is 0, that so many entries of an import are not stored, and why. */
void store_note_left_out(json_t *notes, size_t count, const char *cause);
