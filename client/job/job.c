#include "client/job/job.h"

#include <sched.h>

#include "client/job/environment.h"
#include "client/job/follow.h"
#include "client/job/name.h"
#include "client/job/preload.h"
#include "client/job/programs.h"
#include "client/memory/model.h"
#include "client/memory/policy.h"
#include "client/output/output.h"
#include "lib/clock.h"
#include "lib/descriptor.h"
#include "lib/page.h"
#include "lib/proc.h"

#define RECONNECT_PAUSE (100 * USEC_PER_MSEC)
#define RECONNECT_TRIES 100

const char *job_name(const Arguments *arguments)
{
	static char name[LEASE_NAME_MAX];

	if (!arguments_get(arguments, "name") && !own_unit_name(name))
		command_name(arguments->words, name);
	return arguments_get(arguments, "name") ?: name;
}

int note_waiting(json_t *reply, void *userdata)
{
	bool *waiting = userdata;

	if (!*waiting)
		note("%s; waiting", json_get_string(reply, "reason"));
	*waiting = true;
	return 0;
}

/*
 * Waits for the service to return. An embedded daemon would not know its leases, and would take the
 * very cores that the job is waiting for.
 */
static int reconnect(Client *client, Error *error)
{
	client_close(client);
	client->target = CLIENT_SERVICE;
	for (int i = 0; i < RECONNECT_TRIES; i++) {
		usleep(RECONNECT_PAUSE);
		if (client_connect(client, error) >= 0)
			return 0;
	}
	return -ECONNRESET;
}

int job_launch(Client *client, json_t *parameters, json_t **ret_reply, Error *error)
{
	uint64_t timeout = json_get_integer(parameters, "wait_timeout"), started = now_usec();
	bool waiting = false;

	proc_mark_self();
	json_object_set_new(parameters, "key",
			    json_sprintf("launch %d at %ju", getpid(), (uintmax_t)started));
	for (bool first = true;; first = false) {
		int r = client_stream(client, "Launch", json_incref(parameters), note_waiting,
				      &waiting, ret_reply, error);

		/* A service restart drops the call. Resend it once, or always if it was queued. */
		if (r != -ECONNRESET || !(first || waiting) || client->child)
			return r;
		r = reconnect(client, error);
		if (r < 0)
			return r;
		if (timeout)
			json_set_count(parameters, "wait_timeout",
				       timeout - MIN(now_usec() - started, timeout - 1));
	}
}

void job_hold_lease(Client *client)
{
	_cleanup_(closep) int fd = TAKE_FD(client->received_fd);

	if (fd >= 0)
		(void)descriptor_copy_aside(fd, F_DUPFD);
}

static bool is_tuned(const json_t *reply)
{
	return json_has_text(reply, "basis", "profile") &&
	       !json_get_boolean(json_get(reply, "profile"), "plain");
}

/* Whether the job has a tuned size that cannot grow. It then gets the variables of its trials. */
static bool has_tuned_size(const json_t *reply, const json_t *placement)
{
	return is_tuned(reply) &&
	       variable_count(json_get(placement, "env"), MAX_THREADS_VARIABLE) ==
		       json_get_integer(placement, "threads");
}

/* A profile outranks what is inherited, as it did in its trials. */
static int enter_environment(const json_t *reply, const json_t *placement, bool threads_given)
{
	const json_t *profile = json_get(reply, "profile");
	int r = environment_apply(OWN_VARIABLES, placement,
				  own_counts_for(threads_given || is_tuned(reply)));
	const char *name;
	json_t *value;

	json_object_foreach(json_get(profile, "env"), name, value)
		if (r >= 0 && setenv(name, json_string_value(value) ?: "", true) < 0)
			r = -errno;
	return r;
}

int job_enter(const json_t *reply, const Arguments *arguments, const char *program,
	      bool threads_given, Error *error)
{
	const json_t *placement = json_array_get(json_get(reply, "placements"), 0);
	IdSet cpus = json_get_id_set(placement, "cpus");
	int r;

	if (json_get_boolean(reply, "bare")) {
		note("paused, so the job starts without a placement");
		return environment_apply_own(OWN_VARIABLES, placement);
	}
	r = json_get_boolean(reply, "pinned") ? 0 : affinity_set(0, &cpus);
	if (r < 0)
		return error_set(error, -EIO, "cannot move to CPUs %.200s: %s", ID_SET_TEXT(&cpus),
				 strerror(-r));
	if (json_has_text(placement, "kind", "background") &&
	    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){}) < 0)
		warning("cannot run under SCHED_IDLE (%m), so the job yields by its mask alone");
	r = memory_policy_enter(placement, error);
	if (r < 0)
		return r;
	/* The cache has one copy of the model, so only the first instance moves it. */
	if (json_has_text(json_get(placement, "env"), "NUMAPIN_INSTANCE", "0"))
		model_bring(arguments->request.model, placement);
	if (recognise_count_argument(arguments->words))
		environment_withhold(OWN_VARIABLES, placement, LLAMA_COUNT);
	r = follow_apply(arguments_get(arguments, "follow") ?: "auto",
			 json_get_string(reply, "page"), placement,
			 !threads_given && !has_tuned_size(reply, placement) &&
				 environment_leave_to_mask(OWN_VARIABLES, placement));
	if (r >= 0)
		r = enter_environment(reply, placement, threads_given);
	return r < 0 ? r : preload_apply(arguments, json_get(reply, "profile"), program);
}

static char *expand(const char *argument, const json_t *env)
{
	static const char *const fields[][2] = {
		{ "{threads}", "NUMAPIN_THREADS" },   { "{cpus}", "NUMAPIN_CPUS" },
		{ "{mems}", "NUMAPIN_MEMS" },         { "{dtype}", "NUMAPIN_DTYPE" },
		{ "{instance}", "NUMAPIN_INSTANCE" },
	};
	_cleanup_(freep) char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return NULL;
	while (*argument) {
		size_t i = 0;

		while (i < ELEMENTSOF(fields) && !startswith(argument, fields[i][0]))
			i++;
		if (i < ELEMENTSOF(fields)) {
			fputs(json_get_string(env, fields[i][1]), stream);
			argument += strlen(fields[i][0]);
		} else {
			fputc(*argument++, stream);
		}
	}
	return fclose(stream) == 0 ? TAKE_PTR(text) : NULL;
}

int job_exec(char **argv, const json_t *placement)
{
	int cause;

	for (size_t i = 1; placement && argv[i]; i++)
		if (!(argv[i] = expand(argv[i], json_get(placement, "env")))) {
			note("out of memory");
			return EXIT_OWN_FAILURE;
		}

	fflush(NULL);
	execvp(argv[0], argv);
	cause = errno;
	note("cannot run %s: %s", argv[0], strerror(cause));
	return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
