/* --model PATH: a file or a folder, and its pages in the cache. A NULL path does nothing. */
#pragma once

#include "lib/request.h"

/* Adds the model's size to the request's memory. */
int model_book(Request *request, Error *error);

/* Adds to a call's parameters the nodes that cache most of the model, if any do. */
void model_add_preference(const char *path, json_t *parameters);

/* Moves the cached pages that no process maps to the placement's nodes. It warns of failures. */
void model_bring(const char *path, const json_t *placement);
