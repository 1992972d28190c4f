/* The probe that the service starts by itself, when records are missing or stale. */
#pragma once

#include "daemon/manager.h"

typedef struct Background Background;

int background_new(Manager *manager, Background **ret_background);
void background_free(Background *background);

/* Looks at the records now, and from time to time. */
void background_start(Background *background);

bool background_is_on(const Manager *manager);
