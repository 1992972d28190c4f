/* Processes and threads, as /proc and the affinity calls show them. */
#pragma once

#include "lib/error.h"
#include "lib/id-set.h"

typedef struct ProcStat {
	char name[64]; /* any bytes but NUL: escape it before it is shown */
	char state;
	pid_t parent, group, session;
	bool kernel_thread;
	bool forked;             /* and has not called exec since */
	uint64_t cpu_ticks;      /* user and system time */
	uint64_t children_ticks; /* the same, of the children that it has waited for */
	uint64_t system_ticks;
	uint64_t minor_faults, major_faults, resident_pages;
	unsigned thread_count;
	uint64_t start_time; /* ticks since boot: with the pid, it names a process for one boot */
	int last_cpu;
} ProcStat;

typedef struct PidList {
	pid_t *pids;
	size_t count;
} PidList;

int proc_stat_parse(const char *text, ProcStat *ret_stat);

/* The whole process when `tid` is 0, else one thread. Returns -ESRCH when it is gone. */
int proc_stat_read(pid_t pid, pid_t tid, ProcStat *ret_stat);

/* Refuses where /proc is missing, or numbers processes as another pid namespace does. */
int proc_check(Error *error);

/* Whether /proc is mounted so that the caller cannot read other users' processes. */
bool proc_hides_others(void);

/* Whether a process lives, but that mount keeps the caller from reading it. */
bool proc_hides(pid_t pid);

/* Whether every thread has exited, and only a parent's wait() is missing. */
bool proc_stat_is_dead(const ProcStat *stat);

/* One line of /proc/PID/status, without its name. Returns -ENODATA when there is no such line. */
int proc_status_field(pid_t pid, const char *name, char *buffer, size_t size);

/* A file of /proc/PID, to read. NULL with errno set on failure. */
FILE *proc_open(pid_t pid, const char *file);

int pid_list_add(PidList *list, pid_t pid);
bool pid_list_has(const PidList *list, pid_t pid);
void pid_list_clear(PidList *list);

/* These append to `list`. They return -ESRCH when `pid` is gone. */
int proc_list_all(PidList *list);
int proc_list_threads(pid_t pid, PidList *list);

/* A walk up through a process's ancestors. Start it as { pid }. */
typedef struct ProcWalk {
	pid_t pid;
	unsigned depth;
} ProcWalk;

/* Moves to the parent. Returns false where none can be seen. */
bool proc_ascend(ProcWalk *walk);

/* Appends every descendant of the processes in `list` that it does not hold yet. */
int proc_add_descendants(PidList *list);

/* Words that each end in a NUL, as in /proc/PID/environ and cmdline. Zeroed, there are none. */
typedef struct Words {
	char *text;
	size_t size;
} Words;

#define WORDS_FOREACH(word, words)                                                                 \
	for (const char *word = (words)->text; word && word < (words)->text + (words)->size;       \
	     word += strlen(word) + 1)

int words_read(pid_t pid, const char *file, Words *ret_words);
void words_clear(Words *words);

/* The value of a variable; NULL where it is unset or empty. */
const char *words_variable(const Words *environment, const char *name);

/*
 * A job's mark is its first pid, kept in the soft RLIMIT_LOCKS, which Linux does not enforce. It
 * passes to every descendant, whatever that closes or clears, and any user can read it.
 */
void proc_mark_self(void);
/* 0 where the process has none. */
pid_t proc_mark_of(pid_t pid);

/* `tid` 0 is the calling thread. */
int affinity_get(pid_t tid, IdSet *ret_cpus);
/* Adds the mask to `cpus`. It touches only the words that the kernel has, so it is faster. */
int affinity_unite(pid_t tid, IdSet *cpus);
int affinity_set(pid_t tid, const IdSet *cpus);

/* Whether the number is a process's now, and no mere thread's. It opens no file. */
bool pid_is_process(pid_t pid);

/* A close-on-exec pidfd, or a negative errno. */
int pidfd_of(pid_t pid);
