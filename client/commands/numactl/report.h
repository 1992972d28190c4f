/* --show and --hardware. Programs parse these, so every space is where numactl puts it. */
#pragma once

#include "lib/error.h"

int report_process(Error *error);
int report_hardware(bool compress_cpus, Error *error);
