#include "containers/unit/settings.h"

#include <glob.h>
#include <linux/mempolicy.h>

#include "client/job/environment.h"
#include "client/job/follow.h"
#include "client/job/programs.h"
#include "containers/unit/variables-file.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/varlink.h"

#define FILE_MAX (4 << 20)
#define COMMAND_WORDS_MAX 256

const char *unit_own_variable(const json_t *unit, const char *name)
{
	const char *found = NULL, *rest;
	const json_t *entry;
	size_t i;

	json_array_foreach(json_get(unit, "Environment"), i, entry)
		if ((rest = startswith(json_string_value(entry) ?: "", name)) && *rest == '=')
			found = rest + 1;
	return found;
}

const json_t *unit_command(const json_t *unit)
{
	return json_array_get(json_array_get(json_get(unit, "ExecStart"), 0), 1);
}

Sandbox unit_sandbox(const Systemd *systemd, const json_t *unit)
{
	_cleanup_(freep) char *library = follow_find_library();
	bool is_users = systemd->user && access(DEFAULT_SOCKET, F_OK) < 0;

	return sandbox_of(unit, library ?: "", is_users ? "/run/user/" : "/run/numapin/leases");
}

static int add_assignments(const json_t *list, Variables *variables)
{
	const json_t *entry;
	size_t i;

	json_array_foreach(list, i, entry) {
		_cleanup_(freep) char *name = strdup(json_string_value(entry) ?: "");
		char *equals = name ? strchr(name, '=') : NULL;

		if (equals)
			*equals = '\0';
		if (!name || (equals && variable_set(variables, name, equals + 1) < 0))
			return -ENOMEM;
	}
	return 0;
}

/* A missing required file is an error: it may later set variables that numapin would override. */
static int add_files(const char *pattern, bool is_optional, Variables *variables, Error *error)
{
	_cleanup_(globfree) glob_t found = {};

	if (glob(pattern, 0, NULL, &found) != 0 && !is_optional)
		return error_set(error, -EIO, "its EnvironmentFile=%s does not exist yet", pattern);
	ARRAY_FOREACH(path, found.gl_pathv, found.gl_pathc) {
		_cleanup_(freep) char *text = NULL;
		int r = file_read(AT_FDCWD, *path, FILE_MAX, &text, NULL);

		if (r >= 0)
			r = variables_file_parse(text, variables);
		if (r < 0)
			return error_set(error, -EIO, "cannot read %s: %s", *path, strerror(-r));
	}
	return 0;
}

/* An empty set is no limit. */
static void limit_to(IdSet *set, const json_t *bytes)
{
	const json_t *byte;
	IdSet limit = {};
	size_t i;

	json_array_foreach(bytes, i, byte)
		for (int bit = 0; bit < 8; bit++)
			if (json_integer_value(byte) >> bit & 1)
				id_set_add(&limit, 8 * (int)i + bit);
	if (id_set_is_empty(set))
		*set = limit;
	else
		id_set_intersect_unless_empty(set, &limit);
}

static void add_limits(Systemd *systemd, const json_t *unit, Budget *budget)
{
	double quota = (double)json_get_integer(unit, "CPUQuotaPerSecUSec") / USEC_PER_SEC;
	const char *name = json_get_string(unit, "Slice");
	_cleanup_(json_decrefp) json_t *slice = NULL;

	/* From the top down, as the kernel does. */
	if (name[0] && systemd_properties(systemd, name, &slice, NULL) >= 0)
		add_limits(systemd, slice, budget);
	limit_to(&budget->cpus, json_get(unit, "AllowedCPUs"));
	limit_to(&budget->mems, json_get(unit, "AllowedMemoryNodes"));
	if (quota > 0 && (budget->quota <= 0 || quota < budget->quota))
		budget->quota = quota;
}

/* An EnvironmentFile= cannot unset binding variables, so limit the lease to their CPUs. */
static void keep_to_bindings(const Variables *variables, Budget *budget)
{
	const RuntimeVariable *variable;

	for (size_t i = 0; (variable = runtime_variable(i)); i++) {
		const char *value = variable_get(variables, variable->name);
		IdSet cpus;

		if (!value ||
		    (variable->role != VARIABLE_BINDS && variable->role != VARIABLE_WORKER_CPUS))
			continue;
		cpus = binding_cpus(variable->name, value);
		id_set_intersect_unless_empty(&budget->cpus, &cpus);
	}
}

static void read_budget(Systemd *systemd, const json_t *unit, Budget *budget)
{
	int64_t policy = json_get_integer(unit, "NUMAPolicy");
	Budget own;

	add_limits(systemd, unit, budget);
	limit_to(&budget->cpus, json_get(unit, "CPUAffinity"));
	if (policy == MPOL_BIND || policy == MPOL_PREFERRED)
		limit_to(&budget->mems, json_get(unit, "NUMAMask"));
	/* This process has the mask that systemd gives every unit. */
	if (id_set_is_empty(&budget->cpus) && budget_of_self(&own) >= 0)
		budget->cpus = own.cpus;
}

int unit_describe(Systemd *systemd, const json_t *unit, const char *skipped, Container *container,
		  Error *error)
{
	_cleanup_(json_decrefp) json_t *manager = NULL;
	char *words[COMMAND_WORDS_MAX + 1] = {};
	const json_t *item;
	size_t i;
	int r = systemd_properties(systemd, NULL, &manager, error);

	if (r < 0)
		return r;
	container->variables = json_object();
	if (!container->variables ||
	    add_assignments(json_get(manager, "Environment"), container->variables) < 0 ||
	    add_assignments(json_get(unit, "Environment"), container->variables) < 0)
		return -ENOMEM;
	json_array_foreach(json_get(unit, "EnvironmentFiles"), i, item) {
		const char *pattern = json_string_value(json_array_get(item, 0)) ?: skipped;

		r = streq(pattern, skipped)
			    ? 0
			    : add_files(pattern, json_is_true(json_array_get(item, 1)),
					container->variables, error);
		if (r < 0)
			return r;
	}
	json_array_foreach(unit_command(unit), i, item)
		if (i < COMMAND_WORDS_MAX)
			words[i] = (char *)json_string_value(item);
	container->guess = recognise_program(words, container->variables);
	read_budget(systemd, unit, &container->budget);
	keep_to_bindings(container->variables, &container->budget);
	return 0;
}
