/* The probe that the service starts by itself, when records are missing or stale. */
#pragma once

#include "daemon/probe/prober.h"

typedef struct Background Background;

/* It looks at the records at once, and from time to time. */
int background_new(ProbeContext *context, Prober *prober, Background **ret_background);
void background_free(Background *background);
