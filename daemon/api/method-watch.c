/* Watch: every lease, and then each change. */
#include "daemon/api/methods.h"
#include "daemon/api/server.h"
#include "daemon/lease/lease-json.h"
#include "daemon/lease/table.h"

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

void watchers_notify(Manager *manager, const Lease *lease, LeaseEvent event, const char *why)
{
	_cleanup_(json_decrefp) json_t *message = NULL;

	if (!manager->server || LIST_EMPTY(&manager->server->watchers))
		return;
	message = json_pack("{s:s,s:[o],s:o}", "event", event_names[event], "leases",
			    lease_to_json(lease), "why", json_text(why));
	for (Watcher *watcher = LIST_FIRST(&manager->server->watchers), *next; watcher;
	     watcher = next) {
		next = LIST_NEXT(watcher, entry);
		deliver(watcher->call, message);
	}
}

int method_watch(Call *call, Error *error)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	_cleanup_(json_decrefp) json_t *snapshot = NULL;
	Watcher *watcher;
	int r;

	if (call->manager->options.embedded) {
		error_format(error, "watch needs the service, which alone sees leases change");
		error_hint(error, "start numapind, or poll numapin status");
		return -EOPNOTSUPP;
	}
	r = ledger_begin(call->manager->ledger, &ledger, error);
	if (r < 0)
		return r;
	snapshot = json_pack("{s:s,s:[]}", "event", "snapshot", "leases");
	LEASES_FOREACH(lease, ledger_leases(ledger))
		if (lease->state != LEASE_WAITING)
			json_array_append_new(json_get(snapshot, "leases"), lease_to_json(lease));
	if (!call->more)
		return call_reply(call, TAKE_PTR(snapshot));

	watcher = calloc(1, sizeof(*watcher));
	if (!watcher)
		return -ENOMEM;
	watcher->call = call;
	LIST_INSERT_HEAD(&call->manager->server->watchers, watcher, entry);
	call->cancel = stop_watching;
	call->userdata = watcher;
	deliver(call, snapshot);
	return 0;
}
