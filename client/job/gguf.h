/* The metadata at the start of a GGUF file, as llama.cpp and ollama read it. */
#pragma once

#include "lib/guess.h"

/* Fills in the class and the precision. Returns false, and changes nothing, if it is damaged. */
bool gguf_read(FILE *file, Guess *guess);
