#include "containers/container.h"

#include "client/job/environment.h"
#include "client/job/follow.h"
#include "client/output/output.h"
#include "containers/lease.h"
#include "lib/board.h"
#include "lib/page.h"
#include "lib/text.h"

#define DEFAULT_PERIOD 100000

void container_clear(Container *container)
{
	json_decref(container->variables);
}

void container_set_quota(Container *container, double quota, double period)
{
	if (quota <= 0)
		return;
	container->budget.quota = quota / (period >= 1 ? period : DEFAULT_PERIOD);
	container->cpu_limit = budget_cpu_limit(&container->budget);
}

char *container_refusal_text(const Error *error, int code)
{
	char text[sizeof(*error) + 16];

	snprintf(text, sizeof(text), "numapin: %s%s%s", error_message(error, code),
		 error->hint[0] ? "; " : "", error->hint);
	return text_escape(text);
}

void adjustment_clear(Adjustment *adjustment)
{
	json_decref(adjustment->reply);
	free(adjustment->board);
	free(adjustment->library);
}

/* The service names the file and root mounts it, so it has to be one that anybody could read. */
static bool is_public(const char *path, off_t least, off_t most)
{
	struct stat status;

	return lstat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & S_IROTH) &&
	       status.st_size >= least && status.st_size <= most;
}

static void add_board(const char *page, Adjustment *adjustment)
{
	const char *name = strrchr(page, '/');

	if (!name || asprintf(&adjustment->board, "%.*s/" BOARD_NAME, (int)(name - page), page) < 0)
		adjustment->board = NULL;
	else if (is_public(adjustment->board, offsetof(Roster, seats), sizeof(Roster)))
		adjustment->mounts[adjustment->mount_count++] =
			(BindMount){ adjustment->board, MOUNT_FOLDER "/" BOARD_NAME };
}

static int set_up_following(Container *container, Adjustment *adjustment)
{
	const char *page = json_get_string(adjustment->reply, "page");
	FollowSetup setup = { NULL, MOUNT_FOLDER "/page", container->follow_mode ?: "auto", 1,
			      adjustment->placement };

	setup.mask_alone = container->starts_pinned && container->threads != WISH_NO &&
			   !container->request.threads &&
			   environment_leave_to_mask(container->variables, adjustment->placement);
	if (container->follow == WISH_YES && is_public(page, sizeof(Page), sizeof(PageFile)))
		adjustment->library = follow_find_library();
	if (adjustment->library && container->sees_host) {
		setup.library = adjustment->library;
		setup.page = page;
	} else if (adjustment->library) {
		setup.library = MOUNT_FOLDER "/" FOLLOW_LIBRARY;
		adjustment->mounts[0] = (BindMount){ adjustment->library, setup.library };
		adjustment->mounts[1] = (BindMount){ page, setup.page };
		adjustment->mount_count = 2;
		add_board(page, adjustment);
	}
	return follow_set_variables(container->variables, &setup);
}

static int set_variables(Container *container, const json_t *placement)
{
	OwnCounts own_counts = own_counts_for(container->request.threads);

	if (container->threads == WISH_NO)
		return environment_apply_own(container->variables, placement);
	return environment_apply(container->variables, placement,
				 container->keeps_counts && !container->request.threads
					 ? OWN_COUNTS_KEPT
					 : own_counts);
}

int container_place(Container *container, Adjustment *adjustment, Error *error)
{
	_cleanup_(json_decrefp) json_t *query = container_lease_query(container);
	const json_t *placement;
	int r = container_lease_reserve(query, &adjustment->reply, error);

	if (service_refused(r))
		return r;
	if (r < 0) {
		warning("%s starts without a lease: %s", container->name, error_message(error, r));
		*error = (Error){};
		return container_set_counts(container);
	}
	print_notes(adjustment->reply);
	placement = json_array_get(json_get(adjustment->reply, "placements"), 0);
	adjustment->lease = json_get_string(placement, "lease");
	if (json_get_boolean(adjustment->reply, "bare"))
		return environment_apply_own(container->variables, placement);
	adjustment->placement = placement;
	/*
	 * Set a cpuset only where it is safe. The service cannot widen "cpus" later. With "mems", a
	 * full node causes an OOM kill instead of spilling to another node.
	 */
	if (json_has_text(placement, "kind", "firm"))
		adjustment->cpus = json_get_string(placement, "cpus");
	if (json_has_text(placement, "mem_policy", "bind"))
		adjustment->mems = json_get_string(placement, "mems");
	r = set_up_following(container, adjustment);
	return r < 0 ? r : set_variables(container, placement);
}
