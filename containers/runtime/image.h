/* What an image can load. Nothing in it is run, and none of its links leads out of it. */
#pragma once

#include "lib/base.h"

/* Whether the image under `root` has a glibc that serves `library`, and no musl. */
bool image_can_load(const char *root, const char *library);
