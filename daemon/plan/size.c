#include "daemon/plan/size.h"

/* Past this, small operations pay more for waking threads than they gain. */
#define FEW_CORES 4
#define SMALL_MULTIPLICATIONS (UINT64_C(1) << 22)

/*
 * Lowers the even `width` until all `parts` fit, each inside one domain. The domain is the
 * smallest, from `least` up, that can hold one part.
 */
static unsigned split(const HostState *host, const IdSet *within, unsigned parts, unsigned width,
		      unsigned spare, Domain least)
{
	for (width = size_even(width); width > 1; width = size_even(width - 1)) {
		Domain domain = MAX(least, host_state_domain_for(host, within, width + spare));

		if (topology_parts_in(host->topology, within, domain, width + spare) >= parts)
			break;
	}
	return MAX(width, 1U);
}

unsigned size_of_share(const HostState *host, const IdSet *within, unsigned parts, unsigned most)
{
	unsigned spare = host->input->request.spare;

	if (parts <= 1 || most <= spare || host->input->request.workers > 1)
		return most;
	return split(host, within, parts, most - spare, spare, DOMAIN_SOCKET) + spare;
}

unsigned size_given(const HostState *host, const IdSet *within, unsigned instances)
{
	const Request *request = &host->input->request;
	unsigned workers = request_workers(request), total, each;
	IdSet usable = *within;

	if (request->cores)
		return request->cores;
	if (request->threads && !request->all_cores)
		return howmany(request->threads, host->siblings) * workers;
	id_set_subtract(&usable, &host->isolated);
	total = id_set_count(&usable);
	if (request->all_cores)
		total = MIN(total, host->quota_cores);
	each = size_of_share(host, &usable, instances, total / instances);
	each -= MIN(each, request->spare);
	if (workers == 1)
		return MAX(each, 1U);
	return workers * split(host, &usable, instances * workers, each / workers, 0, DOMAIN_NODE);
}

/*
 * A team on two sockets waits for the link between them at each barrier. When it shrinks, half of
 * its memory stays behind. So only batch work, or a host with one node, may span sockets.
 */
unsigned size_team_limit(const Topology *topology, const IdSet *cores, Workload workload)
{
	if (workload == WORKLOAD_BATCH || topology->node_count == 1)
		return id_set_count(cores);
	return topology_most_cores_in(topology, cores, DOMAIN_SOCKET);
}

/* The cores of whole nodes or sockets, as many as hold `bytes`. */
static IdSet cores_holding(const HostState *host, Domain domain, uint64_t bytes)
{
	IdSet left = host->allowed, taken = {}, nodes = {};

	while (!id_set_is_empty(&left) && topology_bytes_of(host->topology, &nodes) < bytes) {
		IdSet next = topology_take_domain(host->topology, &left, domain);

		id_set_unite(&taken, &next);
		nodes = topology_nodes_of(host->topology, &taken);
	}
	return taken;
}

/*
 * If the memory needs several nodes, their cores together read it fastest: returns how many cores
 * those are. Otherwise returns 0.
 */
static unsigned cores_for_memory(const HostState *host)
{
	const Request *request = &host->input->request;
	uint64_t bytes = host->memory / request_workers(request);
	unsigned count;
	IdSet cores;

	if (bytes <= host->largest_node || !id_set_is_empty(&request->mem_nodes))
		return 0;
	cores = cores_holding(host, DOMAIN_NODE, bytes);
	count = id_set_count(&cores);
	if (request->workers > 1 || host_state_domain_for(host, &cores, count) == DOMAIN_HOST)
		cores = cores_holding(host, DOMAIN_SOCKET, bytes);
	return id_set_count(&cores);
}

unsigned size_limit(const HostState *host)
{
	unsigned for_memory = cores_for_memory(host);
	unsigned limit = size_team_limit(host->topology, &host->allowed,
					 request_workload(&host->input->request));

	return MAX(limit, for_memory);
}

static Question question_of(const HostState *host, Goal goal, unsigned cores, unsigned most)
{
	const Request *request = &host->input->request;

	return (Question){
		.workload = request_workload(request),
		.shape = request->shape,
		.dtype = request->dtype,
		.goal = goal,
		.smt = host->siblings > 1,
		.cores = cores,
		.max_cores = MAX(most, 1U),
		.max_each = cores ? 0 : size_limit(host),
		.doubts_bf16 = host->topology->identity.bf16 != BF16_NATIVE,
		.tolerance = host->input->tolerance,
		.cache = host->evidence,
	};
}

/* In the guessed precision if that was measured, and else in the request's. */
static int ask(const HostState *host, Question *question, Choice *ret_choice)
{
	Dtype asked = question->dtype;

	question->dtype = host->input->guess.dtype;
	if (question->dtype && choose(host->input->records, question, ret_choice) >= 0)
		return 0;
	question->dtype = asked;
	return choose(host->input->records, question, ret_choice);
}

/* A size from the topology. A nonzero `knee`, from the records, is rounded up to whole nodes. */
static unsigned rule_of_thumb(const HostState *host, unsigned knee)
{
	const Request *request = &host->input->request;
	const Topology *topology = host->topology;
	Workload workload = request_workload(request);
	Shape shape = request->shape;
	/* A team of threads runs at the pace of its slowest core. */
	unsigned kind = topology_fastest_kind(topology, &host->allowed);
	IdSet fastest = topology_cores_of_kind(topology, &host->allowed, kind);
	unsigned node = topology_most_cores_in(topology, &fastest, DOMAIN_NODE), room;

	if (!knee && (shape.m ? (uint64_t)shape.m * shape.n * shape.k < SMALL_MULTIPLICATIONS
			      : workload == WORKLOAD_SMALL))
		return MIN(FEW_CORES, node);
	/* Decoding gains from each memory controller, and long products from each core. */
	if (workload == WORKLOAD_DECODE || workload == WORKLOAD_BATCH ||
	    request->layout == LAYOUT_PER_SOCKET)
		knee = MAX(knee, topology_most_cores_in(topology, &fastest, DOMAIN_SOCKET));
	room = topology_most_cores_in(topology, &fastest,
				      host_state_domain_for(host, &fastest, knee));
	return MAX(MIN(roundup(knee ?: 1, node ?: 1), room), cores_for_memory(host));
}

/* Without records, the result has 0 cores and is open-ended. */
static Choice measured_knee(const HostState *host, unsigned most)
{
	Question question = question_of(host, GOAL_LATENCY, 0, MIN(most, size_limit(host)));
	Choice knee = { .open_ended = true };

	(void)ask(host, &question, &knee);
	knee.cores = knee.interpolated ? size_even(knee.cores) : knee.cores;
	return knee;
}

static unsigned best_size(const HostState *host, unsigned most)
{
	unsigned limit = MIN(MAX(most, 1U), size_limit(host));
	Choice knee = measured_knee(host, limit), choice = {};
	/* Stop a firm lease at its knee: cores beyond that would be lost to other jobs. */
	bool firm = host->input->always_firm && !host->input->class_is_assumed;
	Question question = question_of(host, GOAL_LATENCY, 0, limit);

	choice.cores = size_even(MIN(rule_of_thumb(host, firm ? 0 : knee.cores), limit));
	if (firm || !knee.cores)
		return MAX(knee.cores, knee.open_ended ? choice.cores : 0);
	question.max_cores = choice.cores;
	question.dtype = knee.dtype;
	question.until_harm = true;
	(void)choose(host->input->records, &question, &choice);
	return MAX(choice.cores, knee.cores);
}

unsigned size_for_latency(const HostState *host, unsigned most)
{
	const Request *request = &host->input->request;
	unsigned cores = best_size(host, most), room;

	if (!request->spare || request->workers > 1)
		return cores;
	/* A few spare cores must not push a job out of the node or the socket that holds its team.
	 */
	room = topology_most_cores_in(host->topology, &host->allowed,
				      host_state_domain_for(host, &host->allowed, cores));
	if (cores + request->spare > room && 2 * request->spare <= room)
		return best_size(host, room - request->spare);
	return cores;
}

unsigned size_knee(const HostState *host, unsigned most)
{
	/* The probe's matmul may be unlike a job whose class is unknown. */
	bool unknown = host->input->class_is_assumed && !host->input->guess.workload;
	unsigned cores = size_for_latency(host, most);
	Choice knee = measured_knee(host, most);

	return knee.open_ended || unknown ? cores : MIN(knee.cores, cores);
}

Choice size_for_throughput(const HostState *host, unsigned cores, unsigned most)
{
	Question question = question_of(host, GOAL_THROUGHPUT, cores, most);
	Choice choice = {};

	if (ask(host, &question, &choice) < 0) {
		choice = (Choice){ .cores = rule_of_thumb(host, 0), .open_ended = true };
		choice.cores = MIN(MIN(choice.cores, FEW_CORES), most);
	}
	if (choice.interpolated)
		choice.cores = size_even(choice.cores);
	choice.cores = cores ?: choice.cores ?: 1;
	if (choice.open_ended) {
		/* The measured speed holds only for the measured number of instances. */
		if (most / choice.cores != choice.instances)
			choice.gflops = 0;
		choice.instances = most / choice.cores;
	}
	choice.instances = MAX(choice.instances, 1U);
	return choice;
}

bool size_smt_wins(const HostState *host)
{
	const Request *request = &host->input->request;
	unsigned siblings, most = MIN(id_set_count(&host->allowed), host->quota_cores);
	Question plain, smt;
	Choice choice;

	if (request->smt || request_is_sized(request) || host->input->ranks ||
	    host->input->records->count == 0)
		return false;
	siblings = topology_siblings_in(host->topology, &host->allowed_cpus);
	if (siblings == 1 || host->quota_cores < siblings)
		return false;
	plain = question_of(host, request->goal, 0, most);
	if (request->goal != GOAL_THROUGHPUT)
		plain.max_cores = MIN(plain.max_cores, plain.max_each);
	/* ask() sets `plain.dtype`; compare SMT in that precision. */
	if (ask(host, &plain, &choice) < 0)
		return false;
	smt = plain;
	smt.smt = true;
	smt.max_cores = MIN(plain.max_cores, host->quota_cores / siblings);
	return choose_smt_wins(host->input->records, &plain, &smt);
}

int size_rate(const HostState *host, unsigned cores, Choice *ret_choice)
{
	Question question = question_of(host, GOAL_LATENCY, cores, cores);

	return ask(host, &question, ret_choice);
}

double size_peak_speed(const HostState *host, Dtype dtype, unsigned cores)
{
	Question question = question_of(host, GOAL_LATENCY, 0, cores);
	Choice choice = {};

	question.dtype = dtype;
	question.tolerance = 0;
	question.max_each = 0;
	(void)choose(host->input->records, &question, &choice);
	return choice.gflops;
}
