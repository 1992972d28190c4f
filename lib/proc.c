#include "lib/proc.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib/file.h"
#include "lib/parse.h"

#define PF_FORKNOEXEC 0x00000040
#define PF_KTHREAD 0x00200000
/* Parents are read one by one while pids are reused, so they could form a ring. */
#define ANCESTORS_MAX 1024
#define WORDS_SIZE_MAX (16 << 20)
/* Far above any limit that a person would set. */
#define MARK_BASE 2000000000L

/* Numbered as in proc(5). */
enum {
	FIELD_STATE = 3,
	FIELD_PARENT = 4,
	FIELD_GROUP = 5,
	FIELD_SESSION = 6,
	FIELD_FLAGS = 9,
	FIELD_MINOR_FAULTS = 10,
	FIELD_MAJOR_FAULTS = 12,
	FIELD_USER_TIME = 14,
	FIELD_SYSTEM_TIME = 15,
	FIELD_CHILDREN_USER_TIME = 16,
	FIELD_CHILDREN_SYSTEM_TIME = 17,
	FIELD_THREADS = 20,
	FIELD_START_TIME = 22,
	FIELD_RESIDENT = 24,
	FIELD_LAST_CPU = 39,
};

static int gone_or(int r)
{
	return r == -ENOENT ? -ESRCH : r;
}

int proc_stat_parse(const char *text, ProcStat *ret_stat)
{
	/* The name may hold spaces and brackets of its own. */
	const char *open = strchr(text, '('), *close = strrchr(text, ')'), *cursor;
	unsigned long long fields[FIELD_LAST_CPU + 1] = {};
	ProcStat stat = {};

	if (!open || !close || close < open || close[1] != ' ' || !close[2])
		return -EINVAL;
	memcpy(stat.name, open + 1, MIN((size_t)(close - open - 1), sizeof(stat.name) - 1));
	stat.state = close[2];
	cursor = close + 3;
	for (int i = FIELD_STATE + 1; i <= FIELD_LAST_CPU; i++) {
		char *end;

		fields[i] = strtoull(cursor, &end, 10);
		if (end == cursor)
			return -EINVAL;
		cursor = end;
	}
	stat.parent = (pid_t)fields[FIELD_PARENT];
	stat.group = (pid_t)fields[FIELD_GROUP];
	stat.session = (pid_t)fields[FIELD_SESSION];
	stat.kernel_thread = fields[FIELD_FLAGS] & PF_KTHREAD;
	stat.forked = fields[FIELD_FLAGS] & PF_FORKNOEXEC;
	stat.cpu_ticks = fields[FIELD_USER_TIME] + fields[FIELD_SYSTEM_TIME];
	stat.children_ticks = fields[FIELD_CHILDREN_USER_TIME] + fields[FIELD_CHILDREN_SYSTEM_TIME];
	stat.system_ticks = fields[FIELD_SYSTEM_TIME];
	stat.minor_faults = fields[FIELD_MINOR_FAULTS];
	stat.major_faults = fields[FIELD_MAJOR_FAULTS];
	stat.resident_pages = fields[FIELD_RESIDENT];
	stat.thread_count = fields[FIELD_THREADS];
	stat.start_time = fields[FIELD_START_TIME];
	stat.last_cpu = (int)fields[FIELD_LAST_CPU];
	*ret_stat = stat;
	return 0;
}

int proc_stat_read(pid_t pid, pid_t tid, ProcStat *ret_stat)
{
	char text[2048];
	int r;

	if (tid)
		r = file_read_small(text, sizeof(text), "/proc/%d/task/%d/stat", pid, tid);
	else
		r = file_read_small(text, sizeof(text), "/proc/%d/stat", pid);
	return r < 0 ? gone_or(r) : proc_stat_parse(text, ret_stat);
}

int proc_check(Error *error)
{
	char self[16] = "";
	unsigned pid;

	if (readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	    parse_unsigned(self, 1, INT_MAX, &pid) == 0 && (pid_t)pid == getpid())
		return 0;
	/* The link is there but leads nowhere in the /proc of a namespace further in. */
	if (lstat("/proc/self", &(struct stat){}) < 0) {
		error_format(error, "/proc is not mounted, so no process can be read");
		error_hint(error, "mount -t proc proc /proc");
	} else {
		error_format(error, "/proc is that of another pid namespace, so its numbers stand "
				    "for other processes");
		error_hint(error, "give the namespace its own, as unshare --mount-proc does");
	}
	return -EMEDIUMTYPE;
}

bool proc_hides(pid_t pid)
{
	ProcStat stat;
	int r = proc_stat_read(pid, 0, &stat);

	return (r == -ESRCH || r == -EPERM || r == -EACCES) && pid > 0 &&
	       (kill(pid, 0) == 0 || errno == EPERM);
}

bool proc_hides_others(void)
{
	return proc_hides(1);
}

bool proc_stat_is_dead(const ProcStat *stat)
{
	/* A main thread that has left early shows as a zombie while the others run on. */
	return (stat->state == 'Z' || stat->state == 'X') && stat->thread_count <= 1;
}

int proc_status_field(pid_t pid, const char *name, char *buffer, size_t size)
{
	_cleanup_(words_clear) Words status = {};
	int r = words_read(pid, "status", &status);
	char *cursor = status.text;

	if (r < 0)
		return gone_or(r);
	for (const char *line; (line = strsep(&cursor, "\n"));) {
		const char *rest = startswith(line, name);

		if (rest && *rest == ':') {
			snprintf(buffer, size, "%s", rest + strspn(rest, ": \t"));
			return 0;
		}
	}
	return -ENODATA;
}

FILE *proc_open(pid_t pid, const char *file)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
	return fopen(path, "re");
}

int pid_list_add(PidList *list, pid_t pid)
{
	return ARRAY_APPEND(list->pids, list->count, pid);
}

bool pid_list_has(const PidList *list, pid_t pid)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->pids[i] == pid)
			return true;
	return false;
}

void pid_list_clear(PidList *list)
{
	free(list->pids);
	*list = (PidList){};
}

static int list_numbered_entries(const char *path, PidList *list)
{
	_cleanup_(closedirp) DIR *directory = opendir(path);

	if (!directory)
		return gone_or(-errno);
	for (const struct dirent *entry; (entry = readdir(directory));) {
		unsigned pid;

		if (parse_unsigned(entry->d_name, 1, INT_MAX, &pid) == 0 &&
		    pid_list_add(list, (pid_t)pid) < 0)
			return -ENOMEM;
	}
	return 0;
}

int proc_list_all(PidList *list)
{
	return list_numbered_entries("/proc", list);
}

int proc_list_threads(pid_t pid, PidList *list)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return list_numbered_entries(path, list);
}

bool proc_ascend(ProcWalk *walk)
{
	ProcStat stat = {};

	if (walk->depth++ >= ANCESTORS_MAX || proc_stat_read(walk->pid, 0, &stat) < 0 ||
	    stat.parent <= 0)
		return false;
	walk->pid = stat.parent;
	return true;
}

/* By every process's parent, since the kernel's "children" files are optional and lose entries. */
int proc_add_descendants(PidList *list)
{
	_cleanup_(pid_list_clear) PidList all = {};
	int r = proc_list_all(&all);

	if (r < 0)
		return r;
	ARRAY_FOREACH(pid, all.pids, all.count) {
		ProcWalk walk = { *pid };

		/* /proc lists by rising pid, so an ancestor with a lower one has been judged. */
		while (!pid_list_has(list, walk.pid) && walk.pid >= *pid && proc_ascend(&walk))
			continue;
		if (walk.pid != *pid && pid_list_has(list, walk.pid) &&
		    pid_list_add(list, *pid) < 0)
			return -ENOMEM;
	}
	return 0;
}

int words_read(pid_t pid, const char *file, Words *ret_words)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
	return file_read(AT_FDCWD, path, WORDS_SIZE_MAX, &ret_words->text, &ret_words->size);
}

void words_clear(Words *words)
{
	free(words->text);
	*words = (Words){};
}

const char *words_variable(const Words *environment, const char *name)
{
	WORDS_FOREACH(word, environment) {
		const char *rest = startswith(word, name);

		if (rest && rest[0] == '=')
			return rest[1] ? rest + 1 : NULL;
	}
	return NULL;
}

void proc_mark_self(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_LOCKS, &limit) == 0)
		(void)setrlimit(RLIMIT_LOCKS,
				&(struct rlimit){ MARK_BASE + getpid(), limit.rlim_max });
}

pid_t proc_mark_of(pid_t pid)
{
	static const char label[] = "Max file locks";
	char text[2048];
	const char *line;
	long limit;

	if (file_read_small(text, sizeof(text), "/proc/%d/limits", pid) < 0 ||
	    !(line = strstr(text, label)))
		return 0;
	limit = strtol(line + strlen(label), NULL, 10);
	return limit > MARK_BASE && limit <= INT_MAX ? (pid_t)(limit - MARK_BASE) : 0;
}

int affinity_get(pid_t tid, IdSet *ret_cpus)
{
	return sched_getaffinity(tid, sizeof(*ret_cpus), (cpu_set_t *)ret_cpus) < 0 ? -errno : 0;
}

int affinity_unite(pid_t tid, IdSet *cpus)
{
	IdSet mask;
	long size = syscall(SYS_sched_getaffinity, tid, sizeof(mask), &mask);

	for (long i = 0; i < size / (long)sizeof(mask.words[0]); i++)
		cpus->words[i] |= mask.words[i];
	return size < 0 ? -errno : 0;
}

int affinity_set(pid_t tid, const IdSet *cpus)
{
	return sched_setaffinity(tid, sizeof(*cpus), (const cpu_set_t *)cpus) < 0 ? -errno : 0;
}

bool pid_is_process(pid_t pid)
{
	return syscall(SYS_tgkill, pid, pid, 0) == 0 || errno != ESRCH;
}

int pidfd_of(pid_t pid)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	return fd < 0 ? -errno : fd;
}
