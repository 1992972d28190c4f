/* What a plan holds. */
#include "daemon/plan/plan.h"

void plan_clear(Plan *plan)
{
	free(plan->placements);
	free(plan->shrinks);
	*plan = (Plan){};
}

int plan_add(Plan *plan, const Placement *placement)
{
	return ARRAY_APPEND(plan->placements, plan->placement_count, *placement);
}

void plan_apply(const Plan *plan, size_t index, Lease *lease)
{
	lease->placement = plan->placements[index];
	lease->request = plan->request;
	lease->basis = plan->basis;
	lease->max_cores = id_set_count(&lease->placement.cores);
	lease->has_present_budget = false;
	strcpy(lease->parent, plan->parent ? plan->parent->id : "");
}

void plan_note(Plan *plan, const char *format, ...)
{
	char text[sizeof(plan->notes[0])];

	FORMAT_INTO(text, format);
	for (size_t i = 0; i < plan->note_count; i++)
		if (streq(plan->notes[i], text))
			return;
	if (plan->note_count < PLAN_NOTES_MAX)
		memcpy(plan->notes[plan->note_count++], text, sizeof(text));
}
