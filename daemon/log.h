/* The service's log: the journal, with fields, under systemd, and else standard error. */
#pragma once

#include <syslog.h>

#include "lib/base.h"

/* Embedded, only LOG_ERR is shown. What is logged is escaped, so users' text may be passed. */
void log_setup(bool embedded);

void log_message(int priority, const char *format, ...) _printf_(2);

/* `fields` are "NAME=value" strings for the journal, and end in NULL. */
void log_fields(int priority, const char *const *fields, const char *format, ...) _printf_(3);
