/* The service's log: the journal, with fields, under systemd, and else standard error. */
#pragma once

#include <syslog.h>

#include "lib/error.h"

/* With `quiet`, only LOG_ERR is shown. What is logged is escaped, so users' text may be passed. */
void log_setup(bool quiet);

#define log_message(priority, ...) log_fields((priority), NULL, __VA_ARGS__)

/* `fields` are "NAME=value" strings for the journal, and end in NULL. */
void log_fields(int priority, const char *const *fields, const char *format, ...) _printf_(3);

/*
 * Why the process exits. It goes to standard error, since the journal cannot tell the unit of a
 * datagram whose sender has gone.
 */
void log_last_words(const Error *error, int code);
