/* The allocator on a table, with no socket and no service around it. */
#pragma once

#include <signal.h>
#include <sys/wait.h>

#include "daemon/allocate/queue.h"
#include "tests/unit/scratch-store.h"

#define CHILDREN_MAX 8

typedef struct Stage {
	Scratch *scratch;
	Config config;
	Topology *topology;
	HostLoad load;
	Allocator allocator;
	Expiry expiry;
	Queue queue;
	LeaseTable *table;
	char events[1024]; /* "name why;" for each */
	pid_t children[CHILDREN_MAX];
	size_t child_count;
} Stage;

static inline void stage_hear(const LeaseChange *change, void *userdata)
{
	Stage *stage = userdata;
	size_t used = strlen(stage->events);

	snprintf(stage->events + used, sizeof(stage->events) - used, "%s %s;", change->lease->name,
		 change->why);
}

/* On a simulated machine of four cores, or with `machine` NULL on this one. */
static inline int stage_new_on(const char *machine, void **state)
{
	Stage *stage = *state = calloc(1, sizeof(*stage));
	Allocator *allocator = &stage->allocator;

	assert_int_equal(scratch_new((void **)&stage->scratch), 0);
	assert_int_equal(config_load("/dev/null", &stage->config, NULL), 0);
	stage->config.avoid_busy_cpus = false;
	assert_int_equal(topology_load(machine, &stage->topology, NULL), 0);
	assert_true(sd_event_new(&allocator->event) >= 0);
	assert_int_equal(store_open(allocator->event, NULL, "", &allocator->store), 0);
	assert_int_equal(lease_table_new(allocator->event, stage->topology, &stage->table), 0);
	stage->load = (HostLoad){ &stage->config, stage->topology, stage->table };
	*allocator = (Allocator){ allocator->event, &stage->config, stage->topology,
				  allocator->store, stage->table,   &stage->load };
	stage->expiry = (Expiry){ allocator };
	stage->queue = (Queue){ allocator, &stage->expiry };
	assert_int_equal(expiry_start(&stage->expiry), 0);
	assert_int_equal(queue_start(&stage->queue), 0);
	return lease_table_subscribe(stage->table,
				     (Subscriber){ .changed = stage_hear, .userdata = stage });
}

static inline int stage_new(void **state)
{
	return stage_new_on("pack:1 numa:1 core:4 pu:1", state);
}

static inline int stage_free(void **state)
{
	_cleanup_(freep) Stage *stage = *state;

	ARRAY_FOREACH(child, stage->children, stage->child_count)
		if (waitpid(*child, NULL, WNOHANG) == 0 && kill(*child, SIGKILL) == 0)
			waitpid(*child, NULL, 0);
	queue_clear(&stage->queue);
	expiry_clear(&stage->expiry);
	process_table_clear(&stage->allocator.processes);
	lease_table_free(stage->table);
	store_free(stage->allocator.store);
	sd_event_unref(stage->allocator.event);
	topology_free(stage->topology);
	config_clear(&stage->config);
	return scratch_free((void **)&stage->scratch);
}

#define stage_test(function) cmocka_unit_test_setup_teardown(function, stage_new, stage_free)

static inline ProcessId process_of(pid_t pid)
{
	ProcStat stat;

	assert_int_equal(proc_stat_read(pid, 0, &stat), 0);
	return (ProcessId){ pid, stat.start_time };
}

/* A child that sleeps until the test ends. */
static inline ProcessId stage_spawn(Stage *stage)
{
	pid_t pid = fork();

	if (pid == 0)
		_exit(pause());
	assert_true(pid > 0);
	return process_of(stage->children[stage->child_count++] = pid);
}

static inline PlacementRequest stage_request(const Stage *stage, const char *name, unsigned cores)
{
	PlacementRequest wanted = {
		.request = request_with_defaults(&(Request){ .cores = cores },
						 &stage->config.defaults),
		.uid = geteuid(),
		.current_cpu = -1,
		.wait_timeout = UINT32_MAX,
	};

	strcpy(wanted.name, name);
	return wanted;
}

/* A reservation, or with a `process` a running job. */
static inline int stage_grant(Stage *stage, const PlacementRequest *wanted, ProcessId process,
			      const Lease **ret_lease)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	_cleanup_(leases_clear) Leases granted = {};
	_cleanup_(plan_clear) Plan plan = {};
	Lease draft = placement_request_draft(wanted, process.pid ? LEASE_RUNNING : LEASE_RESERVED);
	int r;

	draft.process = process;
	assert_int_equal(lease_table_begin(stage->table, &transaction, NULL), 0);
	r = allocator_plan(&stage->allocator, wanted, &plan, NULL);
	if (r >= 0)
		r = allocator_grant(&stage->allocator, &plan, &draft, NULL, &granted, &(Error){});
	*ret_lease = r >= 0 ? granted.items[0] : NULL;
	return r;
}

static inline const Lease *stage_reserve(Stage *stage, const char *name, unsigned cores)
{
	PlacementRequest wanted = stage_request(stage, name, cores);
	const Lease *lease = NULL;

	assert_int_equal(stage_grant(stage, &wanted, (ProcessId){}, &lease), 0);
	return lease;
}

/* Runs what is due. */
static inline void stage_settle(Stage *stage)
{
	while (sd_event_run(stage->allocator.event, 0) > 0)
		;
}

#define assert_events(stage, text)                                                                 \
	do {                                                                                       \
		assert_string_equal((stage)->events, (text));                                      \
		(stage)->events[0] = '\0';                                                         \
	} while (0)
