#include "client/calls/exchange.h"
#include "client/job/follow.h"
#include "client/memory/policy.h"
#include "containers/runtime/bundle.h"
#include "containers/runtime/document.h"
#include "containers/runtime/image.h"
#include "containers/runtime/verbs.h"
#include "lib/file.h"

static void path_in_bundle(const RuntimeCall *call, const char *name, char path[static PATH_MAX])
{
	if (name[0] == '/')
		snprintf(path, PATH_MAX, "%s", name);
	else
		snprintf(path, PATH_MAX, "%s/%s", call->bundle ?: ".", name);
}

static bool can_follow(const RuntimeCall *call, const json_t *config)
{
	_cleanup_(freep) char *library = follow_find_library();
	char root[PATH_MAX];

	path_in_bundle(call, json_get_string(json_get(config, "root"), "path"), root);
	return library && image_can_load(root, library);
}

/* A user's own engine seldom has the cpuset controller, and would fail the container for it. */
static bool is_rootless(void)
{
	char map[256];

	return geteuid() != 0 || (file_read_small(map, sizeof(map), "/proc/self/uid_map") >= 0 &&
				  !strstr(map, " 4294967295"));
}

static int place(const RuntimeCall *call, json_t *config, Error *error)
{
	_cleanup_(container_clear) Container container = { call->id, .starts_pinned = true };
	_cleanup_(adjustment_clear) Adjustment adjustment = {};
	int r = bundle_read_container(config, &container, error);

	if (r < 0 || !container.asks)
		return r;
	if (container.follow == WISH_UNSAID && can_follow(call, config))
		container.follow = WISH_YES;
	r = container_place(&container, &adjustment, error);
	/* The container descends from this process, and so inherits its policy. */
	if (r >= 0 && adjustment.placement)
		r = memory_policy_enter(adjustment.placement, error);
	if (r < 0)
		return r;
	if (is_rootless())
		adjustment.cpus = adjustment.mems = NULL;
	return bundle_edit(config, &container, &adjustment);
}

int prepare_create(const RuntimeCall *call, Error *error)
{
	_cleanup_(json_decrefp) json_t *config = NULL;
	_cleanup_(freep) char *text = NULL;
	char path[PATH_MAX];
	int r;

	path_in_bundle(call, call->config ?: "config.json", path);
	r = document_read(path, &config, error);
	if (r < 0 || bundle_is_exempt(config))
		return r;
	r = bundle_undo(config);
	if (r >= 0)
		r = place(call, config, error);
	if (r < 0)
		return r;
	text = document_to_text(config);
	return text ? exchange_write_text(path, text, error) : -ENOMEM;
}
