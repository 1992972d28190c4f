#include "daemon/allocate/monitor-state.h"

#include <search.h>

static int by_id(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void state_free(void *pointer)
{
	MonitorState *state = pointer;

	pid_list_clear(&state->drift.threads);
	meter_clear(&state->meter);
	pinned_workers_clear(&state->workers);
	demand_clear(&state->demand);
	free(state);
}

MonitorState *monitor_state_of(MonitorStates *states, const Lease *lease)
{
	MonitorState **node = tfind(lease->id, &states->tree, by_id), *state;

	if (node || !(state = calloc(1, sizeof(*state))))
		return node ? *node : NULL;
	strcpy(state->id, lease->id);
	if (!tsearch(state, &states->tree, by_id))
		free(TAKE_PTR(state));
	return state;
}

void monitor_state_forget(MonitorStates *states, const Lease *lease)
{
	MonitorState **node = tfind(lease->id, &states->tree, by_id), *state = node ? *node : NULL;

	if (state && tdelete(state, &states->tree, by_id))
		state_free(state);
}

void monitor_states_clear(MonitorStates *states)
{
	tdestroy(TAKE_PTR(states->tree), state_free);
}
