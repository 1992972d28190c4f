#include "lib/budget.h"

#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "lib/cgroup.h"
#include "lib/proc.h"

static void read_mems(pid_t pid, IdSet *mems)
{
	char text[ID_SET_TEXT_MAX];

	if (proc_status_field(pid, "Mems_allowed_list", text, sizeof(text)) == 0)
		(void)id_set_parse(text, mems);
}

int budget_of_self(Budget *ret_budget)
{
	Budget budget = { .quota = cgroup_cpu_quota("", 0, NULL) };
	int r = affinity_get(0, &budget.cpus);

	if (r < 0)
		return r;
	/* get_mempolicy() is faster than /proc, but containers often forbid it. */
	if (syscall(SYS_get_mempolicy, NULL, &budget.mems, ID_SET_SIZE, NULL, MPOL_F_MEMS_ALLOWED) <
	    0)
		read_mems(getpid(), &budget.mems);
	*ret_budget = budget;
	return 0;
}

int budget_of_process(pid_t pid, Budget *ret_budget)
{
	*ret_budget = (Budget){ .quota = cgroup_cpu_quota("", pid, NULL) };
	(void)cgroup_cpuset("", pid, &ret_budget->cpus);
	read_mems(pid, &ret_budget->mems);
	return 0;
}

unsigned budget_whole_cpus(const Budget *budget)
{
	if (budget->quota <= 0 || budget->quota >= ID_SET_SIZE)
		return ID_SET_SIZE;
	return MAX((unsigned)budget->quota, 1U);
}

/* One more thread uses the fraction, but works less efficiently and stalls the team each period. */
unsigned budget_cpu_limit(const Budget *budget)
{
	unsigned whole = budget_whole_cpus(budget);

	return whole + (whole < ID_SET_SIZE && 4 * budget->quota > 5 * whole);
}

json_t *budget_to_json(const Budget *budget)
{
	return json_pack("{s:o,s:o,s:o*}", "cpus", json_id_set(&budget->cpus), "mems",
			 json_id_set(&budget->mems), "quota",
			 budget->quota > 0 ? json_real(budget->quota) : NULL);
}

int budget_from_json(const json_t *object, Budget *ret_budget, Error *error)
{
	Budget budget = {};

	if (object && !json_is_object(object))
		return error_set(error, -EINVAL, "\"budget\" must be an object");
	if (json_read_id_set(object, "cpus", &budget.cpus, error) < 0 ||
	    json_read_id_set(object, "mems", &budget.mems, error) < 0 ||
	    json_read_number(object, "quota", &budget.quota, error) < 0)
		return -EINVAL;
	*ret_budget = budget;
	return 0;
}
