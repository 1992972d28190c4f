/* The job under examination: those processes of a tree that are on one lease, or on none. */
#pragma once

#include "client/commands/doctor/host.h"
#include "client/commands/doctor/libraries.h"
#include "client/observe/members.h"
#include "client/observe/memory.h"

typedef struct Member {
	const Process *process;
	Words environment;
} Member;

typedef struct Subject {
	const Host *host;
	const json_t *lease; /* or NULL */
	bool named;          /* by the user, and not found for being busy */
	Member *members;
	size_t member_count;
	const Member *root; /* the oldest */

	const Thread **threads; /* the busiest first */
	size_t thread_count, busy_count;
	double demand;

	IdSet allowed;  /* by its cpuset */
	IdSet cpus;     /* that it has: its lease, and all that its threads may run on */
	IdSet own_cpus; /* its lease, whatever escaped threads may use; without one, `cpus` */
	double quota;   /* the tightest; 0 for none */
	Libraries libraries;

	/* Empty on a host with one node. */
	IdSet nodes; /* on which it works */
	Pages pages;
} Subject;

/* Zeroed, it is empty. */
typedef struct Subjects {
	Subject *items;
	size_t count;
} Subjects;

/* Adds what host_list_job() lists and its descendants, but for those in a subject already. */
int subjects_add_tree(Subjects *subjects, const Host *host, pid_t pid, bool named);
bool subjects_have(const Subjects *subjects, pid_t pid);
void subjects_clear(Subjects *subjects);

/* NULL for a process that is not one of them. */
const Member *subject_member(const Subject *subject, pid_t pid);

/* The variable of that role which makes a process's runtime bind its threads, or NULL. */
const char *member_binding(const Member *member, VariableRole role);
