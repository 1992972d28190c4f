/* Measurements in a file. */
#pragma once

#include "client/exchange.h"

/*
 * Reads what records export, records --json or probe --json wrote, or a person did. Each
 * measurement is checked by the method that gets it.
 */
static inline int records_file_read(const char *path, json_t **ret_measurements, Error *error)
{
	return exchange_read(path, "measurements", ret_measurements, error);
}
