#include "client/job/follow.h"

#include "client/job/environment.h"
#include "client/job/preload.h"
#include "lib/file.h"
#include "lib/page.h"
#include "lib/text.h"

char *follow_find_library(void)
{
	_cleanup_(freep) char *library =
		program_path("NUMAPIN_FOLLOW_LIBRARY", FOLLOW_LIBRARY, PKGLIBDIR);

	return library && preload_is_loadable(library) ? TAKE_PTR(library) : NULL;
}

static int list_variables(Variables *variables, const FollowSetup *setup)
{
	const RuntimeVariable *variable;
	char list[512];

	snprintf(list, sizeof(list), "%s %d", setup->mode, setup->first_pid);
	if (setup->mask_alone)
		text_append(list, sizeof(list), " " FOLLOW_MASK_ALONE);
	for (size_t i = 0; (variable = runtime_variable(i)); i++)
		if (variable->role == VARIABLE_SPIN_BOUND &&
		    !environment_has_own_bound(variables, variable))
			text_append(list, sizeof(list), " %s", variable->name);
	/* If these variables are set already, the job is itself a worker of some pool. */
	ARRAY_FOREACH(name, rank_count_variables, RANK_COUNT_VARIABLES)
		if (variable_get(variables, *name))
			text_append(list, sizeof(list), " %s", *name);
	if (variable_get(variables, JOBLIB_LIMIT))
		text_append(list, sizeof(list), " " JOBLIB_LIMIT);
	if (variable_get(variables, RAY_MARKER))
		text_append(list, sizeof(list), " " RAY_MARKER);
	return variable_set(variables, FOLLOW_VARIABLE, list);
}

/*
 * Marks the counts that may grow. The mark lets the library tell numapin's count from an equal one
 * that a script sets later.
 */
static void mark_growing_counts(const json_t *placement)
{
	json_t *planned = json_get(placement, "env");
	const RuntimeVariable *variable;

	if (variable_count(planned, MAX_THREADS_VARIABLE) <= json_get_integer(placement, "threads"))
		return;
	for (size_t i = 0; (variable = runtime_variable(i)); i++)
		if (variable->grows && variable_get(planned, variable->name))
			json_object_set_new(planned, variable->name,
					    json_sprintf(GROWING_MARK "%s",
							 variable_get(planned, variable->name)));
}

int follow_set_variables(Variables *variables, const FollowSetup *setup)
{
	if (preload_remove(variables, FOLLOW_LIBRARY) < 0 ||
	    variable_set(variables, PAGE_VARIABLE, setup->library ? setup->page : NULL) < 0)
		return -ENOMEM;
	if (!setup->library)
		return variable_set(variables, FOLLOW_VARIABLE, NULL);
	/* Last, since a sanitizer or an allocator has to come first. */
	if (preload_add(variables, setup->library, false) < 0)
		return -ENOMEM;
	mark_growing_counts(setup->placement);
	return list_variables(variables, setup);
}

int follow_apply(const char *mode, const char *page, const json_t *placement, bool mask_alone)
{
	_cleanup_(freep) char *library =
		page[0] && strcasecmp(mode, "none") != 0 ? follow_find_library() : NULL;

	return follow_set_variables(OWN_VARIABLES, &(FollowSetup){ library, page, mode, getpid(),
								   placement, mask_alone });
}
