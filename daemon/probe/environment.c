#include "daemon/probe/environment.h"

#include "lib/base.h"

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

char **probe_environment(void)
{
	size_t count = 0, kept = 0;
	char **clean;

	while (environ[count])
		count++;
	clean = calloc(count + 1, sizeof(*clean));
	for (size_t i = 0; clean && i < count; i++)
		if (!steers_runtime(environ[i]))
			clean[kept++] = environ[i];
	return clean;
}
