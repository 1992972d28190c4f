/*
 * Servers with random arrivals on a virtual clock. The planner places them, the allocator and the
 * meter run as in the service, and each operation takes its count from the library's own rule.
 */
#pragma once

#include <math.h>

#include "daemon/process/meter.h"
#include "follow/moment.h"
#include "tests/unit/sharing.h"

#define SERVERS_MAX 8
#define QUEUE_MAX 4096
#define NEVER INFINITY

/* In microseconds, as measured on two cores: see docs/benchmarks.md. */
#define COST_OF_NEW_THREAD 100.0
#define COST_OF_NEW_MASK 10.0
#define VISIT_INTERVAL 2000.0
#define CLAIM_LINGERS 1500.0
/* Of its speed, what a team keeps while threads wait for a CPU, beyond its part of the cores. */
#define CROWDED_SPEED 0.7

/* Its speed on n cores is n / (1 + n / saturation), less a part at counts that halve badly. */
typedef struct Kind {
	const char *options;
	double saturation, odd_loss, uneven_loss;
	unsigned operations;
	double work; /* of one operation, in microseconds at a speed of 1 */
} Kind;

typedef struct Server {
	const Kind *kind;
	Lease *lease;
	Meter meter;
	Roster roster;
	int node; /* -1 where it has the socket */
	unsigned socket, most;
	unsigned short random[3];

	double interval, next_arrival, arrivals[QUEUE_MAX];
	unsigned arrived, served, operations_left;
	double work_left, delay_left, speed;
	unsigned threads, pool, allowed;
	double next_visit, claimed_until, cpu_time, latency;
} Server;

typedef enum Policy {
	POLICY_NUMAPIN,
	POLICY_IDEAL,  /* the working servers divide the cores at every instant, at no cost */
	POLICY_SHARES, /* each keeps to its share */
} Policy;

typedef struct Traffic {
	Scene *scene;
	Policy policy;
	Server servers[SERVERS_MAX];
	size_t count;
	double now;
} Traffic;

#define SERVERS_FOREACH(server, traffic) ARRAY_FOREACH(server, (traffic)->servers, (traffic)->count)

static double smooth_speed(const Kind *kind, unsigned threads)
{
	return threads / (1 + threads / kind->saturation);
}

static double real_speed(const Kind *kind, unsigned threads)
{
	double loss = threads > 3 && threads % 2    ? kind->odd_loss
		      : threads > 16 && threads % 4 ? kind->uneven_loss
						    : 0;

	return smooth_speed(kind, threads) * (1 - loss);
}

static bool is_working(const Server *server)
{
	return server->operations_left > 0;
}

/* The part of a CPU that each of its threads gets: in its node, and in its socket. */
static double cpu_per_thread(const Traffic *traffic, const Server *server)
{
	const Topology *topology = traffic->scene->topology;
	double in_node = 0, in_socket = 0, part;

	SERVERS_FOREACH(other, traffic)
		if (is_working(other) && other->socket == server->socket) {
			in_socket += other->threads;
			in_node += other->node == server->node ? other->threads : 0;
		}
	part = (double)topology->core_count / topology->socket_count / MAX(in_socket, 1.0);
	return server->node < 0 ? part : MIN(part, server->most / MAX(in_node, 1.0));
}

static void divide_ideally(Traffic *traffic)
{
	SERVERS_FOREACH(server, traffic)
		server->threads = 0;
	for (bool more = true; more;) {
		more = false;
		SERVERS_FOREACH(server, traffic) {
			if (!is_working(server))
				continue;
			server->threads++;
			if (cpu_per_thread(traffic, server) < 1)
				server->threads--;
			else
				more = true;
		}
	}
}

static unsigned threads_at_moment(Traffic *traffic, Server *server)
{
	Claims claims = {};

	if (traffic->now >= server->next_visit && server->roster.count) {
		SERVERS_FOREACH(other, traffic)
			if (is_working(other) || other->claimed_until > traffic->now)
				claims.seats[claims.count++] = lease_seat(other->lease);
		server->allowed = moment_of(&server->roster, &claims).threads;
		server->next_visit = traffic->now + VISIT_INTERVAL;
	}
	return MIN(width(traffic->scene, server->lease), server->allowed ?: UINT_MAX);
}

/* As libgomp does, every runtime is taken to end the threads that a smaller team leaves out. */
static void begin_operation(Traffic *traffic, Server *server)
{
	server->work_left = server->kind->work;
	if (traffic->policy == POLICY_IDEAL)
		return;
	server->threads = traffic->policy == POLICY_SHARES ? owned(server->lease)
							   : threads_at_moment(traffic, server);
	if (server->threads > server->pool)
		server->delay_left += COST_OF_NEW_THREAD * (server->threads - server->pool);
	server->pool = server->threads;
}

static void reconcile(Traffic *traffic)
{
	static Roster roster;
	unsigned before[SERVERS_MAX] = {};

	for (size_t i = 0; i < traffic->count; i++)
		before[i] = width(traffic->scene, traffic->servers[i].lease);
	scene_reconcile_onto(traffic->scene, &roster);
	SERVERS_FOREACH(server, traffic) {
		if (width(traffic->scene, server->lease) != before[server - traffic->servers])
			server->delay_left += COST_OF_NEW_MASK * server->most;
		memcpy(&server->roster, &roster, roster_size(&roster));
		roster_narrow(&server->roster, lease_seat(server->lease));
		server->allowed = 0;
		server->next_visit = 0;
	}
}

static void sample(Traffic *traffic)
{
	bool changed = false;

	SERVERS_FOREACH(server, traffic) {
		unsigned cpus = (unsigned)(server->cpu_time / SAMPLE_TIME);

		meter_note(&server->meter, server->lease,
			   (UseSample){ cpus, !is_working(server), SAMPLE_TIME },
			   (uint64_t)traffic->now);
		server->meter.use.is_claimed = true;
		changed |= server->lease->use.steady != server->meter.use.steady;
		server->lease->use = server->meter.use;
		server->cpu_time = 0;
	}
	if (changed)
		reconcile(traffic);
}

/* Returns when the next thing happens. */
static double set_speeds(Traffic *traffic)
{
	double next = NEVER;

	if (traffic->policy == POLICY_IDEAL)
		divide_ideally(traffic);
	SERVERS_FOREACH(server, traffic) {
		double part = cpu_per_thread(traffic, server);

		next = MIN(next, server->next_arrival);
		if (!is_working(server))
			continue;
		server->speed = traffic->policy == POLICY_IDEAL
					? smooth_speed(server->kind, server->threads)
					: real_speed(server->kind, server->threads) *
						  (part < 1 ? part * CROWDED_SPEED : 1);
		next = MIN(next,
			   traffic->now + server->delay_left + server->work_left / server->speed);
	}
	return next;
}

static void advance(Traffic *traffic, Server *server, double elapsed)
{
	double delay = MIN(server->delay_left, elapsed);

	server->delay_left -= delay;
	if (is_working(server)) {
		server->cpu_time += elapsed * server->threads;
		server->work_left -= (elapsed - delay) * server->speed;
	}
	if (server->next_arrival <= traffic->now) {
		assert_in_range(server->arrived - server->served, 0, QUEUE_MAX - 1);
		server->arrivals[server->arrived++ % QUEUE_MAX] = traffic->now;
		server->next_arrival -= server->interval * log(1 - erand48(server->random));
	}
	if (is_working(server) && server->work_left < 0.01) {
		server->claimed_until = MAX(traffic->now, server->next_visit) + CLAIM_LINGERS;
		if (--server->operations_left)
			begin_operation(traffic, server);
		else
			server->latency +=
				traffic->now - server->arrivals[server->served++ % QUEUE_MAX];
	}
	if (!is_working(server) && server->served < server->arrived) {
		server->operations_left = server->kind->operations;
		begin_operation(traffic, server);
	}
}

/* `load` is the part of the time for which a socket would be busy if its servers took turns. */
static void launch_servers(Traffic *traffic, const Kind *kinds, size_t kind_count, double load)
{
	const Topology *topology = traffic->scene->topology;

	SERVERS_FOREACH(server, traffic) {
		size_t index = server - traffic->servers;
		const Core *core;

		*server = (Server){ &kinds[index % kind_count], .random = { index, 0x7af, 1 } };
		server->lease = scene_run(traffic->scene, server->kind->options, 0);
		core = &topology->cores[id_set_first(&server->lease->placement.cores)];
		server->socket = core->socket;
		server->pool = server->most = lease_best_cores(server->lease);
		server->node = server->most > topology->nodes[core->node].core_count
				       ? -1
				       : (int)core->node;
	}
	SERVERS_FOREACH(server, traffic) {
		const Kind *kind = server->kind;
		unsigned rivals = 0;

		SERVERS_FOREACH(other, traffic)
			rivals += other->socket == server->socket &&
				  (other->node == server->node || other->node < 0 ||
				   server->node < 0);
		server->interval = kind->operations * kind->work /
				   smooth_speed(kind, server->most) * rivals / load;
		server->next_arrival = server->interval * erand48(server->random);
	}
	reconcile(traffic);
}

/* The geometric mean of the servers' mean latencies. */
static double play(Traffic *traffic, double seconds)
{
	double next_sample = SAMPLE_TIME, sum = 0;

	while (traffic->now < seconds * USEC_PER_SEC) {
		double due = set_speeds(traffic), elapsed = MIN(due, next_sample) - traffic->now;

		traffic->now = MIN(due, next_sample);
		SERVERS_FOREACH(server, traffic)
			advance(traffic, server, elapsed);
		if (traffic->now >= next_sample && traffic->policy == POLICY_NUMAPIN)
			sample(traffic);
		next_sample += traffic->now >= next_sample ? SAMPLE_TIME : 0;
	}
	SERVERS_FOREACH(server, traffic)
		sum += log(server->latency / server->served);
	return exp(sum / (double)traffic->count);
}
