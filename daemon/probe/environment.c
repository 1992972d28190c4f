#include "daemon/probe/environment.h"

#include "lib/runtime.h"

#define BOUNDS_MAX 8

static bool steers_runtime(const char *variable)
{
	static const char *const prefixes[] = { "OMP_",    "GOMP_", "KMP_",   "LIBOMP_",
						"ONEDNN_", "DNNL_", "MKLDNN_" };

	if (startswith(variable, "ONEDNN_MAX_CPU_ISA=") ||
	    startswith(variable, "DNNL_MAX_CPU_ISA="))
		return false;
	ARRAY_FOREACH(prefix, prefixes, ELEMENTSOF(prefixes))
		if (startswith(variable, *prefix))
			return true;
	return false;
}

/* The records size jobs that are elastic, and those have their spinning bounded. */
static void add_spin_bounds(char **variables)
{
	static char texts[BOUNDS_MAX][64];
	const RuntimeVariable *variable;
	size_t count = 0;

	for (size_t i = 0; (variable = runtime_variable(i)) && count < BOUNDS_MAX; i++) {
		if (variable->role != VARIABLE_SPIN_BOUND)
			continue;
		snprintf(texts[count], sizeof(texts[0]), "%s=%s", variable->name, variable->value);
		if (steers_runtime(texts[count])) {
			variables[count] = texts[count];
			count++;
		}
	}
}

char **probe_environment(void)
{
	size_t count = 0, kept = 0;
	char **clean;

	while (environ[count])
		count++;
	clean = calloc(count + BOUNDS_MAX + 1, sizeof(*clean));
	if (!clean)
		return NULL;
	for (size_t i = 0; i < count; i++)
		if (!steers_runtime(environ[i]))
			clean[kept++] = environ[i];
	add_spin_bounds(clean + kept);
	return clean;
}

bool environment_has_just(char *const *variables)
{
	size_t count = 0;

	for (; variables[count]; count++) {
		char **entry = environ;

		while (*entry && !streq(*entry, variables[count]))
			entry++;
		if (!*entry)
			return false;
	}
	for (char **entry = environ; *entry; entry++)
		count--;
	return count == 0;
}
