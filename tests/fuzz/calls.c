/*
 * Framing and method arguments: the input is what one client sends, with a newline for each NUL.
 * The service simulates a machine and keeps its state in memory, so no call reaches this host.
 */
#include <sys/socket.h>

#include "daemon/api/methods.h"
#include "daemon/base/log.h"
#include "daemon/manager.h"
#include "lib/varlink.h"
#include "tests/fuzz/fuzz.h"

#define INPUT_MAX 65536

static void check_replies(int fd, VarlinkBuffer *replies)
{
	char bytes[4096];
	json_t *reply;
	int r;

	for (ssize_t got; (got = recv(fd, bytes, sizeof(bytes), 0)) > 0;)
		REQUIRE(varlink_buffer_append(replies, bytes, got) >= 0);
	while ((r = varlink_buffer_take(replies, false, &reply, NULL)) > 0) {
		REQUIRE(json_is_object(json_get(reply, "parameters")));
		/* Nothing fails here but by the caller's fault, and that has a name. */
		REQUIRE(!streq(json_get_string(reply, "error"), VARLINK_INTERFACE ".Failed"));
		json_decref(reply);
	}
	REQUIRE(r == 0);
}

static void check_leases(const Manager *manager)
{
	IdSet held = {};

	LEASES_FOREACH(lease, lease_table_leases(manager->table)) {
		REQUIRE(lease->state != LEASE_WAITING);
		REQUIRE(!id_set_is_empty(&lease->placement.cpus));
		REQUIRE(id_set_contains(&manager->topology->cpus, &lease->placement.cpus));
		if (lease->placement.kind == LEASE_SHARED || lease->parent[0])
			continue;
		REQUIRE(!id_set_overlaps(&held, &lease->placement.cores));
		id_set_unite(&held, &lease->placement.cores);
	}
}

/* Far quicker than a new manager, which would build the topology again. */
static void reset(Manager *manager)
{
	const Leases *leases = lease_table_leases(manager->table);

	while (leases->count)
		allocator_release(&manager->allocator, leases->items[leases->count - 1],
				  "released");
	store_free(manager->store);
	REQUIRE(store_open(manager->event, NULL, manager->topology->fingerprint, &manager->store) >=
		0);
	manager->api.store = manager->allocator.store = manager->probes.store = manager->store;
}

static Manager *start(void)
{
	static const DaemonOptions options = { .config_path = "/dev/null",
					       .topology = FUZZ_MACHINE };
	static Manager manager;
	static Watchers watchers;
	static Pools pools = { &manager.allocator };

	log_setup(true);
	REQUIRE(manager_init(&manager, &options, &(StatePaths){}, NULL) >= 0);
	REQUIRE(expiry_watch_all(&manager.expiry) >= 0);
	REQUIRE(watchers_subscribe(&watchers, manager.table) >= 0);
	manager.api.watchers = &watchers;
	manager.api.pools = &pools;
	return &manager;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static char bytes[INPUT_MAX];
	static Manager *manager;
	_cleanup_(varlink_buffer_clear) VarlinkBuffer replies = {};
	int pair[2];

	manager = manager ?: start();
	size = MIN(size, sizeof(bytes));
	for (size_t i = 0; i < size; i++)
		bytes[i] = (char)(data[i] == '\n' ? '\0' : data[i]);
	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
	REQUIRE(server_add_connection(&manager->server, pair[1]) >= 0);
	/* In two pieces, so that a message is cut at any place. */
	for (size_t done = 0, piece = (size + 1) / 2; done < size; done += piece) {
		(void)send(pair[0], bytes + done, MIN(piece, size - done), MSG_NOSIGNAL);
		while (sd_event_run(manager->event, 0) > 0)
			check_replies(pair[0], &replies);
	}
	close(pair[0]);
	while (!LIST_EMPTY(&manager->server.connections))
		REQUIRE(sd_event_run(manager->event, UINT64_MAX) >= 0);
	check_leases(manager);
	reset(manager);
	return 0;
}
