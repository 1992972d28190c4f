#include "daemon/probe/need.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "daemon/probe/cpus.h"

bool rate_limit_allows(const ProbeContext *context, uid_t uid, bool exempt)
{
	ARRAY_FOREACH(limit, context->rate_limits, context->rate_limit_count)
		if (!exempt && limit->uid == uid && limit->until > now_usec())
			return false;
	return true;
}

void rate_limit_spend(ProbeContext *context, uid_t uid, bool exempt)
{
	uint64_t now = now_usec(),
		 interval = config_limits(context->config, exempt)->probe_interval;
	size_t kept = 0;

	ARRAY_FOREACH(limit, context->rate_limits, context->rate_limit_count)
		if (limit->until > now)
			context->rate_limits[kept++] = *limit;
	context->rate_limit_count = kept;
	(void)ARRAY_APPEND(context->rate_limits, context->rate_limit_count,
			   (RateLimit){ uid, now + interval });
}

/* An embedded daemon remembers nothing, so the last retry of each class is a file's time. */
static bool stamp_path(const char *folder, const Scope *scope, char path[static PATH_MAX])
{
	return folder &&
	       snprintf(path, PATH_MAX, "%s/probed-%s-%s", folder, workload_names[scope->workload],
			DTYPE_TEXT(scope->dtype)) < PATH_MAX;
}

static bool retry_is_due(const char *folder, const Scope *scope, uint64_t now)
{
	char path[PATH_MAX];
	struct stat status;

	if (!stamp_path(folder, scope, path))
		return false;
	if (stat(path, &status) < 0)
		return errno == ENOENT && access(folder, W_OK) == 0;
	return status.st_mtime * USEC_PER_SEC + RETRY_AFTER < now;
}

void probe_note_retry(const ProbeContext *context, const Scope *scope)
{
	_cleanup_(closep) int fd = -1;
	char path[PATH_MAX];

	if (stamp_path(context->folder, scope, path))
		fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd >= 0)
		(void)futimens(fd, NULL);
}

static bool is_worth_a_wait(const ProbeContext *context, const Scope *scope, unsigned cores)
{
	const Records *records = store_records(context->store);
	uint64_t now = clock_usec(CLOCK_REALTIME);

	if (scope_is_lacking(scope, records, cores))
		return true;
	if (context->has_background && context->config->background_probe &&
	    scope->workload != WORKLOAD_CUSTOM)
		return false;
	/* On a host that is always busy the records stay doubtful. */
	return scope_has_doubts(scope, records, cores, &context->software, now) &&
	       retry_is_due(context->folder, scope, now);
}

bool probe_is_needed(const ProbeContext *context, const Request *request, const Budget *budget,
		     uid_t uid, bool exempt)
{
	const Topology *topology = context->topology;
	Scope scope = scope_for_launch(request);
	Budget narrowed;

	/* The usual answer comes before the work of finding the free cores. */
	if (!is_worth_a_wait(context, &scope, topology->core_count))
		return false;
	/* A shape is the caller's own to probe. */
	if (!request->shape.m && !rate_limit_allows(context, uid, exempt))
		return false;
	return probe_budget_of(topology, request, budget, &narrowed) &&
	       is_worth_a_wait(context, &scope, probe_cpus_find(context, &narrowed).cores);
}
