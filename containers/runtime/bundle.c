#include "containers/runtime/bundle.h"

#include "client/job/programs.h"
#include "containers/changes.h"
#include "containers/lease.h"

#define EDITS "io.numapin"
#define LOWEST_SHARES 2

static json_t *resource(const json_t *config, const char *name)
{
	return json_get(json_get(json_get(config, "linux"), "resources"), name);
}

/* Takes over `empty`, which stands in for a field that is missing. */
static json_t *field_or(json_t *object, const char *name, json_t *empty)
{
	if (json_get(object, name))
		json_decref(empty);
	else
		json_object_set_new(object, name, empty);
	return json_get(object, name);
}

static Variables *read_variables(const json_t *process)
{
	_cleanup_(json_decrefp) Variables *variables = json_object();
	const json_t *entry;
	size_t i;

	json_array_foreach(json_get(process, "env"), i, entry)
		if (!variables || variables_add(variables, json_string_value(entry) ?: "") < 0)
			return NULL;
	return TAKE_PTR(variables);
}

static int write_variables(json_t *process, Variables *variables)
{
	json_t *env = json_array(), *value;
	const char *name;

	json_object_foreach(variables, name, value)
		if (json_is_string(value))
			json_array_append_new(
				env, json_sprintf("%s=%s", name, json_string_value(value)));
	return json_object_set_new(process, "env", env) < 0 ? -ENOMEM : 0;
}

/* podman marks a pod's placeholder in no way but by its command. */
static bool is_placeholder(const json_t *args)
{
	const char *program = basename(json_string_value(json_array_get(args, 0)) ?: "");

	if (streq(program, "catatonit"))
		return streq(json_string_value(json_array_get(args, 1)) ?: "", "-P");
	return streq(program, "pause");
}

bool bundle_is_exempt(const json_t *config)
{
	const json_t *annotations = json_get(config, "annotations");
	const json_t *process = json_get(config, "process");

	return !json_is_object(process) || is_placeholder(json_get(process, "args")) ||
	       json_get(annotations, "io.kubernetes.cri.container-type") ||
	       json_has_text(annotations, "io.kubernetes.cri-o.ContainerType", "sandbox");
}

static int read_budget(const json_t *cpu, Container *container, Error *error)
{
	Budget *budget = &container->budget;

	if (json_read_id_set(cpu, "cpus", &budget->cpus, error) < 0 ||
	    json_read_id_set(cpu, "mems", &budget->mems, error) < 0)
		return -EINVAL;
	container->cpu_limit = id_set_count(&budget->cpus);
	container_set_quota(container, json_get_number(cpu, "quota"),
			    json_get_number(cpu, "period"));
	return 0;
}

int bundle_read_container(const json_t *config, Container *container, Error *error)
{
	const json_t *process = json_get(config, "process"), *args = json_get(process, "args"),
		     *arg;
	_cleanup_(freep) const char **words = calloc(json_array_size(args) + 1, sizeof(*words));
	size_t i;

	container->variables = read_variables(process);
	if (!words || !container->variables)
		return -ENOMEM;
	json_array_foreach(args, i, arg)
		words[i] = json_string_value(arg);
	container->guess = recognise_program((char **)words, container->variables);
	/* Twelve digits are what the engines show. */
	snprintf(container->name, sizeof(container->name), "%.12s/%s", container->id,
		 basename(words[0] ?: ""));
	container->asks = container->ends_with_caller = true;
	container->memory_limit = json_get_integer(resource(config, "memory"), "limit");
	if (read_budget(resource(config, "cpu"), container, error) < 0)
		return -EINVAL;
	return container_read_wishes(container, json_get(config, "annotations"), NULL, error);
}

static json_t *changes_of_cpu(const json_t *cpu, const Adjustment *adjustment)
{
	_cleanup_(json_decrefp) json_t *edited =
		json_is_object(cpu) ? json_deep_copy(cpu) : json_object();

	json_set_text(edited, "cpus", adjustment->cpus);
	json_set_text(edited, "mems", adjustment->mems);
	/* SCHED_IDLE counts only inside one cgroup, and the container has its own. */
	if (json_has_text(adjustment->placement, "kind", "background") &&
	    !json_get_integer(cpu, "shares"))
		json_set_count(edited, "shares", LOWEST_SHARES);
	return changes_between(cpu, edited);
}

/* Returns what it has added. */
static json_t *add_mounts(json_t *config, const Adjustment *adjustment)
{
	json_t *mounts = json_array();

	ARRAY_FOREACH(mount, adjustment->mounts, adjustment->mount_count)
		json_array_append_new(mounts,
				      json_pack("{s:s,s:s,s:s,s:[s,s,s,s]}", "destination",
						mount->destination, "type", "bind", "source",
						mount->source, "options", MOUNT_OPTIONS));
	if (adjustment->mount_count)
		json_array_extend(field_or(config, "mounts", json_array()), mounts);
	return mounts;
}

static json_t *add_hooks(json_t *config, const Adjustment *adjustment)
{
	json_t *hooks = json_array();

	if (!adjustment->lease)
		return hooks;
	json_array_append_new(hooks, container_lease_hook(VERB_START, adjustment->lease));
	json_array_extend(
		field_or(field_or(config, "hooks", json_object()), "createRuntime", json_array()),
		hooks);
	return hooks;
}

int bundle_edit(json_t *config, const Container *container, const Adjustment *adjustment)
{
	json_t *process = json_get(config, "process");
	_cleanup_(json_decrefp) Variables *before = read_variables(process);
	json_t *edits =
		json_pack("{s:s*,s:o,s:o,s:o,s:o}", "lease", adjustment->lease, "variables",
			  changes_between(before, container->variables), "cpu",
			  changes_of_cpu(resource(config, "cpu"), adjustment), "mounts",
			  add_mounts(config, adjustment), "hooks", add_hooks(config, adjustment));

	if (json_object_set_new(config, EDITS, edits) < 0 || !before)
		return -ENOMEM;
	if (json_object_size(json_get(edits, "cpu"))) {
		json_t *resources = field_or(field_or(config, "linux", json_object()), "resources",
					     json_object());

		changes_apply(json_get(edits, "cpu"), field_or(resources, "cpu", json_object()));
	}
	return write_variables(process, container->variables);
}

/* `added` comes from the file, so only its first MOUNTS_MAX entries are used. */
static void remove_added(json_t *array, const json_t *added)
{
	for (size_t which = 0; which < MOUNTS_MAX; which++)
		for (size_t i = json_array_size(array); i-- > 0;)
			if (json_equal(json_array_get(array, i), json_array_get(added, which)))
				json_array_remove(array, i);
}

static int edit_variables(const json_t *config, json_t *process,
			  void (*edit)(const json_t *changes, json_t *object))
{
	_cleanup_(json_decrefp) Variables *variables = read_variables(process);

	if (!variables)
		return -ENOMEM;
	edit(json_get(json_get(config, EDITS), "variables"), variables);
	return write_variables(process, variables);
}

int bundle_undo(json_t *config)
{
	const json_t *edits = json_get(config, EDITS);
	int r;

	if (!edits)
		return 0;
	r = edit_variables(config, json_get(config, "process"), changes_undo);
	changes_undo(json_get(edits, "cpu"), resource(config, "cpu"));
	remove_added(json_get(config, "mounts"), json_get(edits, "mounts"));
	remove_added(json_get(json_get(config, "hooks"), "createRuntime"),
		     json_get(edits, "hooks"));
	json_object_del(config, EDITS);
	return r;
}

int bundle_edit_process(const json_t *config, json_t *process)
{
	return edit_variables(config, process, changes_apply);
}

const char *bundle_lease(const json_t *config)
{
	return json_get_string(json_get(config, EDITS), "lease");
}
