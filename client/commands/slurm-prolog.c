/* numapin slurm-prolog: places the task that Slurm is about to start, as its TaskProlog. */
#include "client/calls/client.h"
#include "client/calls/query.h"
#include "client/job/environment.h"
#include "client/output/output.h"
#include "lib/proc.h"
#include "lib/runtime.h"

static void describe_task(pid_t task, json_t *parameters)
{
	char name[64];

	snprintf(name, sizeof(name), "slurm-%s.%s", getenv("SLURM_JOB_ID") ?: "",
		 getenv("SLURM_STEP_ID") ?: "batch");
	json_set_text(parameters, "name", name);
	json_set_count(parameters, "pid", task);
	json_set_text(parameters, "if_full", "share");
	/* Slurm has sized the job, so a task that is alone takes its whole mask. */
	json_set_count(parameters, "ranks", json_get_integer(parameters, "ranks") ?: 1);
}

/* Slurm takes the rest of the line as it is, so quotes would become part of the value. */
static void print_export(const char *name)
{
	const char *value = getenv(name);

	if (value && !strchr(value, '\n'))
		printf("export %s=%s\n", name, value);
}

/*
 * A batch step gets no runtime variable but the spin bounds. A batch script starts launchers such
 * as torchrun, which limit their ranks' threads only where no count is set.
 */
static bool is_withheld(const RuntimeVariable *variable)
{
	/* Some versions of Slurm give the batch step a number, near the highest. */
	bool is_batch = getenv("SLURM_JOB_ID") && (!getenv("SLURM_STEP_ID") ||
						   count_in_variable("SLURM_STEP_ID") == INT32_MAX);

	return is_batch && variable->role != VARIABLE_SPIN_BOUND;
}

static int print_variables(const json_t *placement, bool threads_given)
{
	json_t *planned = json_get(placement, "env"), *value;
	const RuntimeVariable *variable;
	IdSet inherited = {};
	const char *name;

	for (int i = 0; (variable = runtime_variable(i)); i++)
		if (getenv(variable->name))
			id_set_add(&inherited, i);
		else if (is_withheld(variable))
			json_object_del(planned, variable->name);
	if (environment_apply(OWN_VARIABLES, placement, own_counts_for(threads_given)) < 0)
		return -ENOMEM;

	json_object_foreach(planned, name, value)
		print_export(name);
	ID_SET_FOREACH(i, &inherited) {
		name = runtime_variable(i)->name;
		if (!getenv(name))
			printf("unset %s\n", name);
		else if (!json_get(planned, name))
			print_export(name);
	}
	return 0;
}

static int place_task(const Arguments *arguments, pid_t task, Error *error)
{
	_cleanup_(json_decrefp) json_t *parameters = NULL, *reply = NULL;
	const json_t *placement;
	IdSet cpus;
	int r = query_of_caller(arguments, task, &parameters, error);

	if (r < 0)
		return r;
	describe_task(task, parameters);
	r = call_once("Launch", TAKE_PTR(parameters), &reply, error);
	if (r < 0 || json_get_boolean(reply, "bare"))
		return r;
	placement = json_array_get(json_get(reply, "placements"), 0);
	cpus = json_get_id_set(placement, "cpus");
	r = json_get_boolean(reply, "pinned") ? 0 : affinity_set(task, &cpus);
	if (r < 0)
		return error_set(error, -EIO, "cannot move it to CPUs %.200s: %s",
				 ID_SET_TEXT(&cpus), strerror(-r));
	return print_variables(placement, arguments->request.threads > 0);
}

static int run(const Arguments *arguments, Error *error)
{
	const Request *request = &arguments->request;
	pid_t task;
	int r;

	if (arguments_pid(getenv("SLURM_TASK_PID") ?: "", &task, NULL) < 0)
		return error_set(
			error, -EINVAL,
			"SLURM_TASK_PID names no process: this command is for a TaskProlog");
	if (request->instances > 1 || request->layout)
		return error_set(error, -EINVAL,
				 "Slurm starts the tasks, so leave out --instances");
	r = place_task(arguments, task, error);
	/* Any other status would fail the task. */
	if (r < 0)
		warning("the task runs as Slurm has placed it: %s", error_message(error, r));
	return EXIT_SUCCESS;
}

const Command command_slurm_prolog = {
	.name = "slurm-prolog",
	.summary = "place a task, from Slurm's TaskProlog",
	.takes_request = true,
	.run = run,
};
