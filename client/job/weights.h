/* What the header of a model's weights says of the work. Nothing beyond a header is read. */
#pragma once

#include "lib/guess.h"

/* A GGUF or safetensors file, or a model's folder. The guess is empty for all that is unknown. */
Guess weights_guess(const char *path);
