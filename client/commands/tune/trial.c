#include "client/commands/tune/trial.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>

#include "client/commands/tune/rivals.h"
#include "client/job/job.h"
#include "client/output/output.h"
#include "lib/clock.h"
#include "lib/proc.h"
#include "lib/text.h"

/* How long to wait after the command's exit, for a filter such as tee to flush its last lines. */
#define DRAIN_TIME (250 * USEC_PER_MSEC)
#define TERM_TIMEOUT (2 * USEC_PER_SEC)
#define KILL_TIMEOUT (60 * USEC_PER_SEC)
#define AFTER_LOSS_WATCH (200 * USEC_PER_MSEC)
#define REAP_INTERVAL (5 * USEC_PER_MSEC)

/*
 * One process of a trial, an instance or the load, and its output. It must lie in shared memory,
 * since the child writes `started`. Zeroed, it has not started.
 */
typedef struct Runner {
	pid_t pid;
	int output; /* -1 after end of file */
	uint64_t started, ready, ended;
	int status;
	Scanner scanner;
} Runner;

typedef struct Supervisor {
	const TrialSpec *spec;
	Runner *runners; /* the instances, then the load */
	size_t instances, count;
	struct pollfd *waits; /* one for each runner, then the signals' */
	int signals;
} Supervisor;

static int open_terminal(int ends[static 2])
{
	_cleanup_(closep) int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC), slave = -1;
	struct termios mode;

	if (master < 0 || unlockpt(master) < 0)
		return -errno;
	slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (slave < 0 || tcgetattr(slave, &mode) < 0)
		return -errno;
	cfmakeraw(&mode);
	(void)tcsetattr(slave, TCSANOW, &mode);
	ends[0] = TAKE_FD(master);
	ends[1] = TAKE_FD(slave);
	return 0;
}

/*
 * Standard input is reopened for each trial if it is a file. A pipe or a terminal cannot be read
 * twice, so the trial gets /dev/null instead.
 */
static int open_input(void)
{
	struct stat status;
	bool is_file = fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);

	return open(is_file ? "/proc/self/fd/0" : "/dev/null", O_RDONLY | O_CLOEXEC);
}

static int enter(const TrialSpec *spec, const json_t *placement, Error *error)
{
	const TuneOptions *options = spec->options;
	_cleanup_(json_decrefp) json_t *reply =
		json_pack("{s[O] sO}", "placements", placement, "profile", spec->profile);
	IdSet cpus = json_get_id_set(placement, "cpus");

	if (json_get_boolean(spec->profile, "plain"))
		return affinity_set(0, &cpus);
	return job_enter(reply, options->arguments, options->identity.program, true, error);
}

static int become_command(Runner *runner, const TrialSpec *spec, const json_t *placement)
{
	const TuneOptions *options = spec->options;
	char count[32];
	Error error = {};
	int r = placement ? enter(spec, placement, &error) : 0;

	if (r < 0) {
		print_failure(&error, r);
		return EXIT_OWN_FAILURE;
	}
	runner->started = now_usec();
	if (placement)
		return job_exec(options->arguments->words, options->expand ? placement : NULL);
	snprintf(count, sizeof(count), "%zu", json_array_size(spec->placements));
	(void)setenv("NUMAPIN_INSTANCES", count, true);
	return job_exec((char *[]){ "/bin/sh", "-c", (char *)options->load, NULL }, NULL);
}

/* With `placement` NULL it runs the load. */
static int runner_start(Runner *runner, const TrialSpec *spec, const json_t *placement)
{
	const TuneOptions *options = spec->options;
	int ends[2] = { -1, -1 }, cause;
	pid_t pid;

	runner->output = -1;
	runner->scanner.ready_pattern = placement ? options->ready : NULL;
	if (!placement || !options->load) {
		runner->scanner.metric.pattern = options->metric;
		for (size_t i = 0; i < options->limit_count; i++)
			runner->scanner.limits[i].pattern = options->limits[i].pattern;
	}
	/* --ready needs a terminal: programs buffer output to a pipe, and would seem ready late. */
	if ((!runner->scanner.ready_pattern || open_terminal(ends) < 0) &&
	    pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	runner->started = now_usec();
	pid = fork();
	if (pid == 0) {
		(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
		(void)setpgid(0, 0);
		(void)sigprocmask(SIG_SETMASK, spec->mask, NULL);
		if (dup2(open_input(), STDIN_FILENO) < 0 || dup2(ends[1], STDOUT_FILENO) < 0 ||
		    dup2(ends[1], STDERR_FILENO) < 0)
			_exit(EXIT_OWN_FAILURE);
		_exit(become_command(runner, spec, placement));
	}
	cause = errno;
	close(ends[1]);
	runner->output = ends[0];
	if (pid < 0)
		return -cause;
	runner->pid = pid;
	return fcntl(runner->output, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
}

/* Reads what there is, without waiting. */
static void runner_read(Runner *runner)
{
	char data[65536];
	ssize_t size = read(runner->output, data, sizeof(data));

	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (size > 0) {
		scanner_feed(&runner->scanner, data, size);
	} else {
		scanner_end(&runner->scanner);
		closep(&runner->output);
	}
	if (runner->scanner.ready && !runner->ready)
		runner->ready = now_usec();
}

static const char *name_of(const Supervisor *supervisor, const Runner *runner)
{
	if (runner == supervisor->runners + supervisor->instances)
		return "the load";
	return supervisor->instances > 1 ? "an instance" : "the command";
}

static void collect_exits(Supervisor *supervisor)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		ARRAY_FOREACH(runner, supervisor->runners, supervisor->count)
			if (runner->pid == pid && !runner->ended) {
				runner->ended = now_usec();
				runner->status = status;
			}
}

static int wait_for_event(Supervisor *supervisor, uint64_t deadline, Error *error)
{
	struct pollfd *waits = supervisor->waits;
	struct signalfd_siginfo signal_info;
	uint64_t now = now_usec();

	if (now >= deadline)
		return -ETIME;
	for (size_t i = 0; i < supervisor->count; i++)
		waits[i] = (struct pollfd){ supervisor->runners[i].output, POLLIN };
	waits[supervisor->count] = (struct pollfd){ supervisor->signals, POLLIN };
	if (poll(waits, supervisor->count + 1,
		 (int)MIN(howmany(deadline - now, USEC_PER_MSEC), INT_MAX)) < 0)
		return errno == EINTR ? 0 : -errno;
	while (read(supervisor->signals, &signal_info, sizeof(signal_info)) > 0)
		if (signal_info.ssi_signo == SIGTERM)
			return error_set(error, -EINTR, "it was interrupted");
	collect_exits(supervisor);
	for (size_t i = 0; i < supervisor->count; i++)
		if (waits[i].revents)
			runner_read(&supervisor->runners[i]);
	return 0;
}

static int check_runner(const Supervisor *supervisor, const Runner *runner, Error *error)
{
	const char *name = name_of(supervisor, runner);

	if (WIFSIGNALED(runner->status))
		return error_set(error, -EIO, "%s was killed by signal %d (%s)", name,
				 WTERMSIG(runner->status), strsignal(WTERMSIG(runner->status)));
	if (runner->status != 0)
		return error_set(error, -EIO, "%s exited with status %d", name,
				 WEXITSTATUS(runner->status));
	if (runner->scanner.ready_pattern && !runner->ready && runner->ended && runner->output < 0)
		return error_set(error, -EIO, "%s printed nothing that --ready matches", name);
	return 0;
}

/* Starts the --load command once all instances are ready. Returns 1 once the work is done. */
static int advance(Supervisor *supervisor, Error *error)
{
	Runner *load = supervisor->runners + supervisor->instances;
	bool all_ready = true, all_ended = true;

	ARRAY_FOREACH(runner, supervisor->runners, supervisor->count) {
		if (check_runner(supervisor, runner, error) < 0)
			return -EIO;
		all_ready &= runner->ready || !runner->scanner.ready_pattern;
		all_ended &= runner->ended > 0;
	}
	if (!supervisor->spec->options->load)
		return all_ready && all_ended;
	if (!all_ready || load->pid)
		return load->ended > 0;
	supervisor->count++;
	return runner_start(load, supervisor->spec, NULL);
}

static void drain_output(Supervisor *supervisor)
{
	uint64_t deadline = now_usec() + DRAIN_TIME;

	ARRAY_FOREACH(runner, supervisor->runners, supervisor->count)
		while (runner->ended && runner->output >= 0 &&
		       wait_for_event(supervisor, deadline, NULL) >= 0)
			continue;
}

static int watch(Supervisor *supervisor, Error *error)
{
	const TrialSpec *spec = supervisor->spec;
	uint64_t deadline = now_usec() + spec->timeout;
	int r = 0;

	while (r == 0 && supervisor->count < supervisor->instances) {
		size_t index = supervisor->count++;

		r = runner_start(&supervisor->runners[index], spec,
				 json_array_get(spec->placements, index));
	}
	while (r == 0) {
		r = wait_for_event(supervisor, deadline, error);
		if (r >= 0)
			r = advance(supervisor, error);
	}
	drain_output(supervisor);
	if (r == -ETIME)
		error_format(error, "it was not %s after %s",
			     spec->options->ready && !supervisor->runners->ready ? "ready" : "done",
			     DURATION_TEXT(spec->timeout));
	return r;
}

static double seconds_between(uint64_t from, uint64_t to)
{
	return (double)(MAX(to, from + 1) - from) / USEC_PER_SEC;
}

static void take_times(const Supervisor *supervisor, TuneTrial *trial)
{
	ARRAY_FOREACH(runner, supervisor->runners, supervisor->count) {
		uint64_t start = supervisor->runners->started;

		if (runner->ended)
			trial->seconds = MAX(trial->seconds, seconds_between(start, runner->ended));
		if (runner->ready)
			trial->startup = MAX(trial->startup, seconds_between(start, runner->ready));
	}
	trial->startup = MIN(trial->startup, trial->seconds);
}

static int take_limits(const TuneOptions *options, Scanner *scanner, bool first, TuneTrial *trial,
		       Error *error)
{
	for (size_t i = 0; i < options->limit_count; i++) {
		double value;
		Error cause;
		int r = scanner_limit(scanner, i, &value, &cause);

		if (r < 0)
			return error_set(error, r, "%s (%.64s)", cause.message,
					 options->limits[i].text);
		trial->limits[i] =
			first ? value : limit_worse(&options->limits[i], trial->limits[i], value);
	}
	return 0;
}

static int take_speed(Supervisor *supervisor, TuneTrial *trial, Error *error)
{
	const TuneOptions *options = supervisor->spec->options;
	Runner *first = supervisor->runners + (options->load ? supervisor->instances : 0);
	size_t count = options->load ? 1 : supervisor->instances;
	double sum = 0;

	ARRAY_FOREACH(runner, first, count) {
		/*
		 * Every instance is given the time of the slowest. Its own time would mislead,
		 * since instances speed up as others finish.
		 */
		double value = options->load ? seconds_between(runner->started, runner->ended)
					     : trial->seconds;
		Error cause;

		if ((options->metric && scanner_metric(&runner->scanner, &value, &cause) < 0) ||
		    take_limits(options, &runner->scanner, runner == first, trial, &cause) < 0)
			return error_set(error, -EIO, "%s %s", name_of(supervisor, runner),
					 cause.message);
		sum += options->maximize ? value : 1 / value;
	}
	trial->speed = options->together ? sum : sum / (double)count;
	return 0;
}

static bool keep_output(const Supervisor *supervisor, const TuneTrial *trial)
{
	FILE *stream = fopen(trial->log, "we");

	if (!stream)
		return false;
	for (size_t i = 0; i < supervisor->count; i++) {
		if (i == supervisor->instances)
			fputs("\n==> the load <==\n", stream);
		else if (supervisor->count > 1)
			fprintf(stream, "\n==> instance %zu <==\n", i);
		scanner_write_tail(&supervisor->runners[i].scanner, stream);
	}
	return fclose(stream) == 0;
}

static bool has_children(void)
{
	pid_t pid;

	while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
		continue;
	return pid == 0;
}

static void signal_descendants(int number)
{
	_cleanup_(pid_list_clear) PidList list = {};

	if (pid_list_add(&list, getpid()) >= 0)
		(void)proc_add_descendants(&list);
	for (size_t i = 1; i < list.count; i++)
		(void)kill(list.pids[i], number);
}

/* Ends every descendant of this process, which is their subreaper, and waits for them. */
static void reap_descendants(void)
{
	uint64_t start = now_usec();

	if (has_children())
		signal_descendants(SIGTERM);
	while (has_children()) {
		if (now_usec() - start > KILL_TIMEOUT) {
			warning("a process of the trial cannot be killed, and may disturb the "
				"next");
			return;
		}
		if (now_usec() - start > TERM_TIMEOUT)
			signal_descendants(SIGKILL);
		usleep(REAP_INTERVAL);
	}
}

static bool prepare(Supervisor *supervisor)
{
	size_t capacity = supervisor->instances + 1;
	sigset_t signals;
	void *shared;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM);
	supervisor->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	if (supervisor->signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return false;
	shared = mmap(NULL, capacity * sizeof(Runner), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	supervisor->waits = calloc(capacity + 1, sizeof(*supervisor->waits));
	if (shared == MAP_FAILED || !supervisor->waits)
		return false;
	supervisor->runners = shared;
	return true;
}

static void take_loss(const IdSet *cpus, const CpuAccount *before, TuneTrial *trial)
{
	CpuAccount after = cpu_account_read(cpus), later;

	trial->lost_cpus = cpu_account_loss(before, &after, id_set_count(cpus));
	if (trial->lost_cpus == 0)
		return;
	usleep(AFTER_LOSS_WATCH);
	later = cpu_account_read(cpus);
	trial->load_ended = cpu_account_load_ended(before, &after, &later, id_set_count(cpus));
}

void trial_supervise(const TrialSpec *spec, TuneTrial *trial)
{
	Supervisor supervisor = { spec, .instances = json_array_size(spec->placements) };
	CpuAccount before = cpu_account_read(spec->cpus);
	Error error = {};
	int r = prepare(&supervisor) ? watch(&supervisor, &error)
				     : error_set(&error, -EIO, "it cannot be watched: %m");

	if (r >= 0) {
		take_times(&supervisor, trial);
		r = take_speed(&supervisor, trial, &error);
	} else {
		trial->seconds = seconds_between(before.time, now_usec());
	}
	reap_descendants();
	trial->timed_out = r == -ETIME;
	if (r >= 0 || trial->timed_out)
		take_loss(spec->cpus, &before, trial);
	if (r < 0)
		snprintf(trial->failure, sizeof(trial->failure), "%.255s",
			 error_message(&error, r));
	if (r >= 0 || r == -EINTR || trial->lost_cpus > 0 || !keep_output(&supervisor, trial))
		trial->log[0] = '\0';
	free(supervisor.waits);
}
