/* The arguments and variables that size a process's pools and pin their threads. */
#pragma once

#include "client/commands/doctor/job.h"

/* It points into the member's words, or the table of runtimes. Zeroed, there is none. */
typedef struct RuntimeSetting {
	const char *name, *value;
	int name_length;
	unsigned count; /* 0 for a value such as "auto" */
	bool is_option;
	const JobMember *member;
} RuntimeSetting;

static inline bool setting_fits(const RuntimeSetting *setting, unsigned threads)
{
	return setting->count && setting->count <= threads;
}

/* Whether `word` begins one of the options of a list. `next` is the word after it, or NULL. */
RuntimeSetting setting_of_option(const char *const *options, const char *word, const char *next);
RuntimeSetting setting_of_variable(const JobMember *member, const char *name);

/* The word that follows one of `words`, or NULL. */
const char *words_after(const Words *words, const char *word);

/* By index, the variables that a runtime reads, the strongest first. NULL past the last. */
const char *runtime_count_variable(const Runtime *runtime, size_t index);

/* What gives a runtime its count in this process. */
RuntimeSetting member_count(const JobMember *member, const Runtime *runtime, bool reads_variable);

/* For a program of no known runtime: one with "thread" in its name, whose count is about `busy`. */
RuntimeSetting member_matching_count(const JobMember *member, unsigned busy);

/* What has a runtime of this process set its threads' masks again and again. */
RuntimeSetting member_pinning(const JobMember *member);
