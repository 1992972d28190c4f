#include "client/job/follow.h"

#include "client/job/environment.h"
#include "client/job/preload.h"
#include "lib/file.h"
#include "lib/page.h"
#include "lib/text.h"

#define LIBRARY "libnumapin-follow.so"

static int list_variables(const char *mode)
{
	const RuntimeVariable *variable;
	char list[512];

	snprintf(list, sizeof(list), "%s %d", mode, getpid());
	for (size_t i = 0; (variable = runtime_variable(i)); i++)
		if (variable->role == VARIABLE_SPIN_BOUND && !environment_has_own_bound(variable))
			text_append(list, sizeof(list), " %s", variable->name);
	/* With these, the job is itself a pool's worker. */
	ARRAY_FOREACH(name, rank_count_variables, RANK_COUNT_VARIABLES)
		if (getenv(*name))
			text_append(list, sizeof(list), " %s", *name);
	if (getenv(JOBLIB_LIMIT))
		text_append(list, sizeof(list), " " JOBLIB_LIMIT);
	if (getenv(RAY_MARKER))
		text_append(list, sizeof(list), " " RAY_MARKER);
	return setenv(FOLLOW_VARIABLE, list, true);
}

int follow_apply(const Arguments *arguments, const json_t *reply)
{
	const char *mode = arguments_get(arguments, "follow") ?: "auto";
	const char *page = json_get_string(reply, "page");
	_cleanup_(freep) char *library = NULL;

	if (preload_remove(LIBRARY) < 0 || unsetenv(PAGE_VARIABLE) < 0)
		return -ENOMEM;
	if (page[0] && strcasecmp(mode, "none") != 0)
		library = program_path("NUMAPIN_FOLLOW_LIBRARY", LIBRARY, PKGLIBDIR);
	if (!library || !preload_is_loadable(library))
		return unsetenv(FOLLOW_VARIABLE);
	/* Last, since a sanitizer or an allocator has to come first. */
	if (preload_add(library, false) < 0 || setenv(PAGE_VARIABLE, page, true) < 0 ||
	    list_variables(mode) < 0)
		return -ENOMEM;
	return 0;
}
