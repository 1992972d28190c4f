/* Profiles in the client: how a command is matched to its profile, and how a profile is shown. */
#pragma once

#include "lib/json.h"
#include "lib/profile.h"

/* What makes two commands the same one: the resolved program, the arguments and the folder. */
typedef struct CommandIdentity {
	char program[PATH_MAX];   /* without links */
	char directory[PATH_MAX]; /* empty where it has been deleted */
	char command_key[COMMAND_KEY_MAX];
	char program_key[COMMAND_KEY_MAX];
} CommandIdentity;

/* Returns -ENOENT where there is no such program, or -EACCES where it cannot be run. */
int command_identify(char *const *words, CommandIdentity *ret_identity);

/* Continues a hash over a text and its end. Start from 0. */
uint64_t hash_text(uint64_t hash, const char *text);

/* Notes which profile a Launch reply has applied, and which options its other parts need. */
void profile_note(const json_t *reply, bool expanding);

#define PROFILE_TEXT_MAX 512

/* "2 x 4 cores, bf16, jemalloc, OMP_PROC_BIND=close", from the fields of type Profile. */
char *profile_format(const json_t *profile, char buffer[static PROFILE_TEXT_MAX]);
#define PROFILE_TEXT(profile) profile_format((profile), (char[PROFILE_TEXT_MAX]){ 0 })

/* As execvp() looks for it. */
int command_find_program(const char *name, char resolved[static PATH_MAX]);
