#include "daemon/probe/child.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "daemon/base/timer.h"
#include "daemon/probe/environment.h"
#include "lib/file.h"
#include "lib/parse.h"
#include "lib/text.h"

/*
 * A process whose output has ended is about to be gone, so it is polled for: that needs neither
 * SIGCHLD nor a pidfd. One that is stuck in the kernel is given up.
 */
#define REAP_INTERVAL USEC_PER_MSEC
#define REAP_TRIES 2000
#define REAP_TRIES_AT_EXIT 100

struct Child {
	pid_t pid; /* also its process group; 0 once it is reaped */
	int fd;
	sd_event_source *reader, *timer;
	char output[4096]; /* standard error too */
	size_t size;
	uint64_t time_limit;
	bool ending, overdue;
	unsigned reap_tries;
	Record subject;
	ChildDone done;
	void *userdata;
};

static bool read_result(const char *output, Record *result)
{
	const char *line = output[0] == '{' ? output : strstr(output, "\n{");
	_cleanup_(json_decrefp) json_t *object =
		line ? json_loads(line, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
	int status = parse_word(json_get_string(object, "status"), record_status_names,
				RECORD_STATUS_COUNT);

	snprintf(result->onednn, sizeof(result->onednn), "%s", json_get_string(object, "onednn"));
	if (status < 0 || (status == RECORD_OK && json_get_number(object, "gflops") <= 0))
		return false;
	result->status = status;
	snprintf(result->detail, sizeof(result->detail), "%s", json_get_string(object, "detail"));
	snprintf(result->implementation, sizeof(result->implementation), "%s",
		 json_get_string(object, "implementation"));
	result->gflops = json_get_number(object, "gflops");
	result->median_us = json_get_number(object, "median_us");
	result->spread = json_get_number(object, "spread");
	result->create_us = json_get_number(object, "create_us");
	result->parallel_us = json_get_number(object, "parallel_us");
	return true;
}

static void explain(const Child *child, int status, char *detail, size_t size)
{
	const char *output = child->output + strspn(child->output, "\n");

	if (child->overdue)
		snprintf(detail, size, "no result within %s", DURATION_TEXT(child->time_limit));
	else if (output[0])
		snprintf(detail, size, "no result: %.*s", (int)strcspn(output, "\n"), output);
	else if (WIFSIGNALED(status))
		snprintf(detail, size, "numapin-probe ended with signal %d (%s)", WTERMSIG(status),
			 strsignal(WTERMSIG(status)));
	else
		snprintf(detail, size, "numapin-probe printed nothing");
}

static void report(Child *child, int status)
{
	Record result = child->subject;
	bool answered;

	result.status = RECORD_FAILED;
	answered = read_result(child->output, &result);
	if (!answered)
		explain(child, status, result.detail, sizeof(result.detail));
	child->done(&result, child->overdue && !answered, child->userdata);
}

void child_kill(Child *child)
{
	if (child->pid <= 0 || child->ending)
		return;
	child->ending = true;
	(void)kill(-child->pid, SIGKILL);
	(void)sd_event_source_set_enabled(child->reader, SD_EVENT_OFF);
	timer_wake_in(child->timer, 0);
}

/* Returns false at the end of the output, or of the room for it. */
static bool read_output(Child *child)
{
	ssize_t size = read(child->fd, child->output + child->size,
			    sizeof(child->output) - 1 - child->size);

	if (size > 0)
		child->size += size;
	return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	Child *child = userdata;
	int status = 0;

	if (!child->ending) {
		/* The result may be there already, if the daemon itself was held up. */
		(void)read_output(child);
		child->overdue = true;
		child_kill(child);
	} else if (waitpid(child->pid, &status, WNOHANG) == 0 && child->reap_tries++ < REAP_TRIES) {
		timer_wake_in(child->timer, REAP_INTERVAL);
	} else {
		child->pid = 0;
		report(child, status);
	}
	return 0;
}

static int on_output(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	Child *child = userdata;

	if (!read_output(child))
		child_kill(child);
	return 0;
}

static int spawn(char *const *argv, int output, pid_t *ret_pid)
{
	_cleanup_(freep) char **environment = probe_environment();
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	int r;

	if (!environment)
		return -ENOMEM;
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&actions);
	r = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	if (r == 0)
		r = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	if (r == 0)
		r = posix_spawn(ret_pid, argv[0], &actions, &attributes, argv, environment);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -r;
}

static char *join_cpus(const Setup *setup)
{
	char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return NULL;
	for (unsigned i = 0; i < setup->record.instances; i++)
		fprintf(stream, "%s%s", i > 0 ? "|" : "", ID_SET_TEXT(&setup->cpus[i]));
	if (fclose(stream) != 0)
		free(TAKE_PTR(text));
	return text;
}

static int spawn_probe(char *program, const Setup *setup, int output, pid_t *ret_pid)
{
	_cleanup_(freep) char *cpus = setup ? join_cpus(setup) : NULL;
	char shape[SHAPE_TEXT_MAX], rotate[QUANTITY_TEXT_MAX];

	if (!setup)
		return spawn((char *[]){ program, "--version", NULL }, output, ret_pid);
	if (!cpus)
		return -ENOMEM;
	snprintf(rotate, sizeof(rotate), "%" PRIu64, setup->rotate_bytes);
	return spawn((char *[]){ program, "--cpus", cpus, "--shape",
				 shape_format(setup->record.shape, shape), "--dtype",
				 (char *)dtype_names[setup->record.dtype], "--rotate", rotate,
				 setup->changing   ? "--changing"
				 : setup->rewrites ? "--rewrite"
						   : NULL,
				 NULL },
		     output, ret_pid);
}

int child_start(sd_event *event, const Setup *setup, uint64_t time_limit, ChildDone done,
		void *userdata, Child **ret_child, Error *error)
{
	_cleanup_(freep) char *program =
		program_path("NUMAPIN_PROBE", "numapin-probe", PKGLIBEXECDIR);
	_cleanup_(child_freep) Child *child = malloc(sizeof(*child));
	_cleanup_(closep) int output = -1;
	int ends[2], r;

	if (!child)
		return -ENOMEM;
	*child = (Child){ .fd = -1, .time_limit = time_limit, .done = done, .userdata = userdata };
	if (!program)
		return -ENOMEM;
	if (setup)
		child->subject = setup->record;
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_set(error, -errno, "cannot make a pipe for the probe: %m");
	child->fd = ends[0];
	output = ends[1];

	r = sd_event_add_io(event, &child->reader, child->fd, EPOLLIN, on_output, child);
	if (r >= 0)
		r = sd_event_add_time(event, &child->timer, CLOCK_MONOTONIC,
				      now_usec() + time_limit, 1, on_timer, child);
	if (r >= 0)
		r = spawn_probe(program, setup, output, &child->pid);
	if (r < 0) {
		error_format(error, "cannot start %s: %s", program, strerror(-r));
		error_hint(error, "install it with numapin, or name it in NUMAPIN_PROBE");
		return -EIO;
	}
	*ret_child = TAKE_PTR(child);
	return 0;
}

void child_free(Child *child)
{
	if (!child)
		return;
	if (child->pid > 0) {
		(void)kill(-child->pid, SIGKILL);
		for (int i = 0; i < REAP_TRIES_AT_EXIT && waitpid(child->pid, NULL, WNOHANG) == 0;
		     i++)
			usleep(REAP_INTERVAL);
	}
	sd_event_source_disable_unref(child->reader);
	sd_event_source_disable_unref(child->timer);
	closep(&child->fd);
	free(child);
}
