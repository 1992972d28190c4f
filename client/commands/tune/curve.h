/* Where to look next on a curve of speed against size. */
#pragma once

#include "client/commands/tune/candidates.h"

/* The untried size with the highest estimated speed, for the choices in `line`; or 0. */
unsigned curve_next_size(const TuneSearch *search, const TuneSetting *line, double *ret_expected);
