/* What the names of weight files say: which are shards of one set, and which sets are copies. */
#pragma once

#include "client/memory/model-files.h"

bool model_name_is_weights(const char *path);

/*
 * Rewrites a path into one that all files of its set share: the shards "-00001-of-00009", or an
 * ONNX graph and its external data. Returns false for a file that can have no such siblings.
 */
bool model_name_to_set(char *path);

/* Sets `left_out` on the copies among the files of `folder`, and `main` to the largest set. */
int model_names_mark_copies(const char *folder, ModelFiles *files);
