/* Watch: every lease, and then each change. */
#include "daemon/api/methods.h"
#include "daemon/api/reply.h"
#include "lib/clock.h"

typedef struct Watcher {
	LIST_ENTRY(Watcher) entry;
	Call *call;
} Watcher;

static const char *const event_names[] = {
	[LEASE_ADDED] = "added",
	[LEASE_CHANGED] = "changed",
	[LEASE_REMOVED] = "removed",
};

static void stop_watching(Call *call)
{
	Watcher *watcher = call->userdata;

	LIST_REMOVE(watcher, entry);
	free(watcher);
}

/* A stream with a gap would leave its reader with a wrong picture, so it ends instead. */
static void deliver(Call *call, json_t *message)
{
	Error error = {};

	if (call_notify(call, json_incref(message)) >= 0)
		return;
	stop_watching(call);
	error_format(&error, "the reader fell too far behind the lease changes");
	error_hint(&error, "watch again, which starts with a new snapshot");
	call_fail(call, -ENOBUFS, &error);
}

static void on_lease_changed(const LeaseChange *change, void *userdata)
{
	_cleanup_(json_decrefp) json_t *message = NULL;
	Watchers *watchers = userdata;

	if (LIST_EMPTY(watchers))
		return;
	message =
		json_pack("{s:I,s:s,s:[o],s:o}", "time", (json_int_t)clock_usec(CLOCK_REALTIME),
			  "event", event_names[change->event], "leases",
			  describe_lease(LIST_FIRST(watchers)->call->api->topology, change->lease),
			  "why", json_text(change->why));
	for (Watcher *watcher = LIST_FIRST(watchers), *next; watcher; watcher = next) {
		next = LIST_NEXT(watcher, entry);
		deliver(watcher->call, message);
	}
}

int watchers_subscribe(Watchers *watchers, LeaseTable *table)
{
	return lease_table_subscribe(
		table, (Subscriber){ .changed = on_lease_changed, .userdata = watchers });
}

int method_watch(Call *call, Error *error)
{
	_cleanup_(json_decrefp) json_t *snapshot = NULL;
	Watcher *watcher;

	if (!call->api->watchers) {
		error_format(error, "watch needs the service, which alone sees leases change");
		error_hint(error, "start numapind, or poll numapin status");
		return -EOPNOTSUPP;
	}
	snapshot = json_pack(
		"{s:I,s:s,s:o}", "time", (json_int_t)clock_usec(CLOCK_REALTIME), "event",
		"snapshot", "leases",
		describe_leases(call->api->topology, lease_table_leases(call->api->table)));
	if (!call->more)
		return call_reply(call, TAKE_PTR(snapshot));

	watcher = calloc(1, sizeof(*watcher));
	if (!watcher)
		return -ENOMEM;
	watcher->call = call;
	LIST_INSERT_HEAD(call->api->watchers, watcher, entry);
	call->cancel = stop_watching;
	call->userdata = watcher;
	deliver(call, snapshot);
	return 0;
}
