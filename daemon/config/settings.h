/* The keys of numapind.conf. One table drives their defaults, their parsing and their printing. */
#pragma once

#include "daemon/config/config.h"

int settings_set_defaults(Config *config);

/* The table's own spelling of a section other than a pool's, or NULL. */
const char *settings_find_section(const char *name);

/* A key is in lower case, with dashes. */
int settings_set(Config *config, const char *section, const char *key, const char *value,
		 Error *error);
int settings_set_in_pool(PoolConfig *pool, const char *key, const char *value, Error *error);

/* Appends the names of all sections, for an error message. */
void settings_list_sections(char *list, size_t size);
