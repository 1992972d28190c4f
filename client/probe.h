/* Probing, for the commands that need records before they can go on. */
#pragma once

#include "client/client.h"
#include "lib/request.h"

/*
 * Measures only what `request` needs, with a note and a progress bar. Where the service leaves that
 * to the user, as with a shape, it is measured embedded, and `*ret_records` gets the measurements
 * to send with the request; otherwise it gets NULL.
 */
int probe_for_request(Client *client, const Request *request, json_t **ret_records, Error *error);
