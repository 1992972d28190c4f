#include "client/commands/tune/runner.h"

#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <termios.h>

#include "client/job/job.h"
#include "client/output/output.h"
#include "lib/clock.h"
#include "lib/proc.h"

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

/* A file is read from its start in every trial. A pipe or a terminal could serve only one. */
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

int runner_start(Runner *runner, const TrialSpec *spec, const json_t *placement)
{
	const TuneOptions *options = spec->options;
	int ends[2] = { -1, -1 }, cause;
	pid_t pid;

	runner->output = -1;
	runner->scanner.ready_pattern = placement ? options->ready : NULL;
	runner->scanner.metric_pattern = !placement || !options->load ? options->metric : NULL;
	/* Programs hold back what they write to a pipe, and then seem ready late or never. */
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

void runner_read(Runner *runner)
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
