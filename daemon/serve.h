/* The two ways to run. Each returns when the daemon is to exit. */
#pragma once

#include "daemon/manager.h"

int serve(const DaemonOptions *options, Error *error);
int serve_embedded(const DaemonOptions *options, Error *error);
