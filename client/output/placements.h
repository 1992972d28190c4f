/* The answer to a request, for people or in the words of the program that is to apply it. */
#pragma once

#include "client/cli/command.h"

/* A table of the placements, then the reason and the expected speed. */
void placements_print(const json_t *reply);

/* Only the reason and the expected speed. */
void placements_print_reason(const json_t *reply);

/* The same in notes, where standard output is the job's. */
void placements_note(const json_t *reply);

#define OPTION_FORMAT "format", "cpulist|env|numactl|docker|systemd|slurm", "print it ready to use"

/* Returns -EINVAL for an unknown format, or one given with --json; else 0. */
int format_check(const Arguments *arguments, Error *error);

/* Prints a reply as --format or --json asks, or else for people. */
void format_print(const Arguments *arguments, const json_t *reply);
