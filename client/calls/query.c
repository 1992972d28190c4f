#include "client/calls/query.h"

#include <sched.h>

#include "client/job/environment.h"
#include "client/job/ranks.h"
#include "client/job/recognise.h"
#include "client/memory/model.h"
#include "lib/cgroup.h"
#include "lib/file.h"
#include "lib/proc.h"

int caller_budget(pid_t task, Budget *ret_budget, Error *error)
{
	Budget budget;
	int r = task ? budget_of_process(task, &budget) : budget_of_self(&budget);

	if (r < 0)
		return error_set(error, -EIO, "cannot read this process's CPU mask: %s",
				 strerror(-r));
	r = task ? affinity_get(task, &budget.cpus) : 0;
	if (r < 0)
		return error_set(error, -ESRCH, "cannot read the CPU mask of task %d: %s", task,
				 strerror(-r));
	slurm_limit_budget(&budget);
	*ret_budget = budget;
	return 0;
}

void budget_add_isolated(Budget *budget)
{
	IdSet isolated, cpuset;

	if (file_read_id_set("/sys/devices/system/cpu/isolated", &isolated) < 0 ||
	    id_set_contains(&budget->cpus, &isolated))
		return;
	if (cgroup_cpuset("", 0, &cpuset) >= 0)
		id_set_intersect(&isolated, &cpuset);
	id_set_unite(&budget->cpus, &isolated);
}

json_t *query_of_request(const Arguments *arguments)
{
	Guess guess = recognise_work(arguments->request.model, arguments->words);

	return json_pack("{s:o,s:o*}", "request", request_to_json(&arguments->request), "guess",
			 guess_to_json(&guess));
}

void query_add_command(const Arguments *arguments, const CommandIdentity *command,
		       json_t *parameters)
{
	if (!command->program[0] || arguments_get(arguments, "no-profile"))
		return;
	json_set_text(parameters, "command_key", command->command_key);
	json_set_text(parameters, "program_key", command->program_key);
}

int query_of_caller(const Arguments *arguments, pid_t task, json_t **ret_parameters, Error *error)
{
	const char *if_full = arguments_get(arguments, "if-full");
	int cpu = sched_getcpu(), r;
	uint64_t timeout = 0;
	json_t *parameters;
	Budget budget;

	if (arguments_choice(arguments, "if-full", error) < 0 ||
	    arguments_duration(arguments, "wait-timeout", &timeout, error) < 0)
		return -EINVAL;
	if (timeout && strcasecmp(if_full ?: "wait", "wait") != 0)
		return error_set(error, -EINVAL, "--wait-timeout goes with --if-full=wait alone");
	r = caller_budget(task, &budget, error);
	if (r < 0)
		return r;
	parameters = query_of_request(arguments);
	if (!parameters)
		return -ENOMEM;

	json_set_text(parameters, "if_full", timeout ? "wait" : if_full);
	json_set_count(parameters, "wait_timeout", timeout);
	json_set_text(parameters, "parent", getenv("NUMAPIN_LEASE"));
	if (cpu >= 0)
		json_object_set_new(parameters, "current_cpu", json_integer(cpu));
	model_add_preference(arguments->request.model, parameters);
	json_set_count(parameters, "ranks", ranks_in_mask(&budget.cpus));
	json_set_count(parameters, "inherited_threads",
		       environment_own_count(OWN_VARIABLES, "OMP_NUM_THREADS"));
	if (!task && (!id_set_is_empty(&arguments->request.on_cpus) ||
		      arguments_get(arguments, "lease") || arguments_get(arguments, "pool")))
		budget_add_isolated(&budget);
	json_object_set_new(parameters, "budget", budget_to_json(&budget));
	*ret_parameters = parameters;
	return 0;
}
