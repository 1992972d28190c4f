#include "containers/unit/sandbox.h"

static bool lists(const json_t *list, const char *word)
{
	const json_t *item;
	size_t i;

	json_array_foreach(list, i, item) {
		const char *rest = startswith(json_string_value(item) ?: "", word);

		/* An errno may follow the name of a call. */
		if (rest && (!*rest || *rest == ':'))
			return true;
	}
	return false;
}

/* A call that is filtered kills the process. */
static bool allows_call(const json_t *unit, const char *name)
{
	const json_t *filter = json_get(unit, "SystemCallFilter");

	return lists(json_array_get(filter, 1), name) == json_is_true(json_array_get(filter, 0));
}

/* Whether a setting names the path or a folder above it. A mount's first field is its place. */
static bool covers(const json_t *unit, const char *setting, const char *path)
{
	const json_t *item;
	size_t i;

	json_array_foreach(json_get(unit, setting), i, item) {
		const char *folder = json_string_value(json_array_get(item, 0) ?: item) ?: "?";
		const char *rest = startswith(path, folder + strspn(folder, "-+"));

		if (rest && rest > path && (!*rest || *rest == '/' || rest[-1] == '/'))
			return true;
	}
	return false;
}

static bool hides(const json_t *unit, const char *setting, const char *path)
{
	return covers(unit, setting, path) && !covers(unit, "BindReadOnlyPaths", path) &&
	       !covers(unit, "BindPaths", path);
}

static const char *setting_against_library(const json_t *unit, const char *library,
					   const char *pages)
{
	static const char *const roots[] = { "RootDirectory", "RootImage" };
	static const char *const hiders[] = { "InaccessiblePaths", "TemporaryFileSystem" };

	ARRAY_FOREACH(root, roots, ELEMENTSOF(roots))
		if (json_get_string(unit, *root)[0])
			return *root;
	ARRAY_FOREACH(hider, hiders, ELEMENTSOF(hiders))
		if (hides(unit, *hider, library) || hides(unit, *hider, pages))
			return *hider;
	if (covers(unit, "NoExecPaths", library) && !covers(unit, "ExecPaths", library))
		return "NoExecPaths";
	if (lists(json_get(unit, "UnsetEnvironment"), "LD_PRELOAD"))
		return "UnsetEnvironment";
	if (startswith(pages, "/run/user/") && (json_has_text(unit, "ProtectHome", "yes") ||
						json_has_text(unit, "ProtectHome", "tmpfs")))
		return "ProtectHome";
	return allows_call(unit, "process_vm_readv") ? NULL : "SystemCallFilter";
}

Sandbox sandbox_of(const json_t *unit, const char *library, const char *pages)
{
	const char *against = setting_against_library(unit, library, pages);
	Sandbox sandbox = { !against, !against && allows_call(unit, "sched_setaffinity") };

	sandbox.sets_policy = sandbox.sets_mask && allows_call(unit, "set_mempolicy") &&
			      json_get_integer(unit, "NUMAPolicy") < 0;
	if (against)
		snprintf(sandbox.hindered, sizeof(sandbox.hindered),
			 "%s= keeps the library out, so thread counts do not follow the lease",
			 against);
	else if (!sandbox.sets_mask)
		strcpy(sandbox.hindered,
		       "SystemCallFilter= forbids sched_setaffinity, so the mask is set just after "
		       "the start, and no memory policy");
	return sandbox;
}
