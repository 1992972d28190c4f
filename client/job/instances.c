#include "client/job/instances.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "client/calls/query.h"
#include "client/job/job.h"
#include "client/output/output.h"
#include "lib/file.h"
#include "lib/proc.h"

static const int forwarded[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };

typedef struct Instances {
	const Launch *launch;
	pid_t *pids; /* 0 once it has ended */
	size_t count, running;
	int ready[2], go[2]; /* a byte for each instance passes through each of these pipes */
	sigset_t awaited, old_mask, received;
	int failure; /* the wait status of the first that failed */
} Instances;

int instances_prepare(const Arguments *arguments, Error *error)
{
	const char *folder = arguments_get(arguments, "log-dir");
	int r = folder ? directory_create(folder, 0777) : 0;

	if (r >= 0 && folder && access(folder, W_OK | X_OK) < 0)
		r = -errno;
	return r < 0 ? error_set(error, -EIO, "cannot keep logs in %s: %s", folder, strerror(-r))
		     : 0;
}

/* An earlier run's log is added to. `*ret_fd` stays as it is without --log-dir. */
static int open_log(const Launch *launch, size_t index, int *ret_fd, Error *error)
{
	const char *folder = arguments_get(launch->arguments, "log-dir");
	char path[PATH_MAX + 32];

	if (!folder)
		return 0;
	snprintf(path, sizeof(path), "%s/instance-%zu.log", folder, index);
	*ret_fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY, 0666);
	return *ret_fd < 0 ? error_set(error, -EIO, "cannot write %s: %m", path) : 0;
}

static int enter(const Launch *launch, const json_t *reply, Error *error)
{
	return job_enter(reply, launch->arguments, launch->program,
			 launch->arguments->request.threads > 0, error);
}

static int start(const Launch *launch, size_t index, int log)
{
	const Arguments *arguments = launch->arguments;
	const json_t *placement = json_array_get(json_get(launch->reply, "placements"), index);

	/* The error for a missing command goes to the terminal, not to the log. */
	if (log >= 0 && launch->program[0]) {
		if (dup2(log, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0)
			return EXIT_OWN_FAILURE;
		if (log > STDERR_FILENO)
			close(log);
	}
	return job_exec(arguments->words, arguments_get(arguments, "expand") ? placement : NULL);
}

/* The parent reserved the lease, and its placement is kept for the profile's additions. */
static int take_up(const Launch *launch, size_t index, Error *error)
{
	json_t *placement = json_array_get(json_get(launch->reply, "placements"), index);
	_cleanup_(json_decrefp) json_t *taken = NULL, *own = json_copy((json_t *)launch->reply);
	_cleanup_(client_close) Client client = {};
	Budget budget;
	int r;

	proc_mark_self();
	r = caller_budget(0, &budget, error);
	if (r < 0)
		return r;
	budget_add_isolated(&budget);
	r = client_call(&client, "Launch",
			json_pack("{sO so so}", "lease", json_get(placement, "lease"), "budget",
				  budget_to_json(&budget), "name",
				  json_text(job_name(launch->arguments))),
			&taken, error);
	if (r < 0)
		return r;
	job_hold_lease(&client);
	json_object_set_new(own, "placements", json_pack("[O]", placement));
	json_object_set_new(own, "pinned", json_boolean(json_get_boolean(taken, "pinned")));
	json_set_text(own, "page", json_get_string(taken, "page"));
	return enter(launch, own, error);
}

static int run_instance(Instances *group, size_t index, pid_t parent)
{
	Error error = {};
	char byte = 0;
	int log = -1, r;

	closep(&group->ready[0]);
	closep(&group->go[1]);
	/* SIGKILL is the one signal that the parent cannot pass on. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		return EXIT_OWN_FAILURE;
	r = open_log(group->launch, index, &log, &error);
	if (r >= 0)
		r = take_up(group->launch, index, &error);
	if (r < 0) {
		print_failure(&error, r);
		return EXIT_OWN_FAILURE;
	}
	r = file_write_all(group->ready[1], &byte, 1);
	closep(&group->ready[1]);
	if (r < 0 || read(group->go[0], &byte, 1) != 1)
		return EXIT_OWN_FAILURE;
	(void)sigprocmask(SIG_SETMASK, &group->old_mask, NULL);
	return start(group->launch, index, log);
}

/* No instance starts its command before all have their leases. */
static int start_all(Instances *group, Error *error)
{
	static const char bytes[ID_SET_SIZE];
	pid_t parent = getpid();
	size_t ready = 0;
	char byte;

	if (pipe2(group->ready, O_CLOEXEC) < 0 || pipe2(group->go, O_CLOEXEC) < 0)
		return error_set(error, -EIO, "cannot start the instances: %m");
	for (; group->running < group->count; group->running++) {
		pid_t pid = fork();

		if (pid < 0)
			return error_set(error, -EIO, "cannot start the instances: %m");
		if (pid == 0)
			_exit(run_instance(group, group->running, parent));
		group->pids[group->running] = pid;
	}
	closep(&group->ready[1]);
	while (ready < group->count && read(group->ready[0], &byte, 1) == 1)
		ready++;
	if (ready < group->count)
		return error_set(error, -EIO,
				 "no instance is started, since not all of them can be");
	return file_write_all(group->go[1], bytes, group->count);
}

static void report_end(Instances *group, size_t index, int status)
{
	group->failure = group->failure ?: status;
	if (WIFEXITED(status) && status != 0)
		note("instance %zu exited with status %d", index, WEXITSTATUS(status));
	else if (WIFSIGNALED(status) && !sigismember(&group->received, WTERMSIG(status)))
		note("instance %zu was killed by signal %d (%s)", index, WTERMSIG(status),
		     strsignal(WTERMSIG(status)));
}

static void forward(Instances *group, const siginfo_t *info)
{
	/* A terminal's keys reach the whole process group by themselves. */
	bool from_keyboard = info->si_code == SI_KERNEL &&
			     (info->si_signo == SIGINT || info->si_signo == SIGQUIT);

	sigaddset(&group->received, info->si_signo);
	ARRAY_FOREACH(pid, group->pids, group->count)
		if (*pid > 0 && !(from_keyboard && getpgid(*pid) == getpgrp()))
			(void)kill(*pid, info->si_signo);
}

static void wait_for_all(Instances *group, bool started)
{
	while (group->running > 0) {
		siginfo_t info;
		int status;

		if (sigwaitinfo(&group->awaited, &info) < 0)
			continue;
		if (info.si_signo != SIGCHLD) {
			forward(group, &info);
			continue;
		}
		ARRAY_FOREACH(pid, group->pids, group->count)
			if (*pid > 0 && waitpid(*pid, &status, WNOHANG) > 0) {
				*pid = 0;
				group->running--;
				if (started)
					report_end(group, pid - group->pids, status);
			}
	}
}

/* The parent dies of a signal that it forwarded if the instances did, as a single job would. */
static int end_like(const Instances *group, int status)
{
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	if (sigismember(&group->received, WTERMSIG(status))) {
		(void)setrlimit(RLIMIT_CORE, &(struct rlimit){});
		(void)raise(WTERMSIG(status));
		(void)sigprocmask(SIG_SETMASK, &group->old_mask, NULL);
	}
	return 128 + WTERMSIG(status);
}

static int run_several(const Launch *launch, size_t count, Error *error)
{
	_cleanup_(freep) pid_t *pids = calloc(count, sizeof(pid_t));
	Instances group = { launch, pids, count, .ready = { -1, -1 }, .go = { -1, -1 } };
	int r;

	if (!pids)
		return -ENOMEM;
	sigaddset(&group.awaited, SIGCHLD);
	ARRAY_FOREACH(number, forwarded, ELEMENTSOF(forwarded))
		sigaddset(&group.awaited, *number);
	(void)signal(SIGCHLD, SIG_DFL);
	(void)sigprocmask(SIG_BLOCK, &group.awaited, &group.old_mask);
	r = start_all(&group, error);
	closep(&group.go[1]);
	wait_for_all(&group, r >= 0);
	return r < 0 ? r : end_like(&group, group.failure);
}

int instances_run(const Launch *launch, Error *error)
{
	size_t count = json_array_size(json_get(launch->reply, "placements"));
	int log = -1, r;

	if (count != 1)
		return run_several(launch, count, error);
	r = open_log(launch, 0, &log, error);
	if (r < 0)
		return r;
	r = enter(launch, launch->reply, error);
	return r < 0 ? r : start(launch, 0, log);
}
