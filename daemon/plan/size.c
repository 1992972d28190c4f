#include "daemon/plan/size.h"

/* Past this, small operations pay more for waking threads than they gain. */
#define FEW_CORES 4
#define SMALL_MULTIPLICATIONS (UINT64_C(1) << 22)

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
	each = total / instances;
	each -= MIN(each, request->spare);
	return MAX(each - each % workers, workers);
}

static Question question_of(const HostState *host, Goal goal, unsigned cores, unsigned most)
{
	const Request *request = &host->input->request;

	return (Question){
		.workload = request->shape.m ? WORKLOAD_CUSTOM : request->workload,
		.shape = request->shape,
		.dtype = request->dtype,
		.goal = goal,
		.smt = host->siblings > 1,
		.cores = cores,
		.max_cores = most,
		.doubts_bf16 = host->topology->identity.bf16 != BF16_NATIVE,
		.tolerance = host->input->tolerance,
	};
}

static unsigned rule_of_thumb(const HostState *host)
{
	const Request *request = &host->input->request;
	const Topology *topology = host->topology;
	Shape shape = request->shape;
	/* A team of threads runs at the pace of its slowest core. */
	unsigned kind = topology_fastest_kind(topology, &host->allowed);
	IdSet fastest = topology_cores_of_kind(topology, &host->allowed, kind);

	if (shape.m ? (uint64_t)shape.m * shape.n * shape.k < SMALL_MULTIPLICATIONS
		    : request->workload == WORKLOAD_SMALL)
		return MIN(FEW_CORES, topology_most_cores_in(topology, &fastest, DOMAIN_NODE));
	if (request->workload == WORKLOAD_BATCH)
		return topology_most_cores_in(topology, &fastest, DOMAIN_PACKAGE);
	return topology_most_cores_in(topology, &fastest, DOMAIN_NODE);
}

unsigned size_for_latency(const HostState *host, unsigned most)
{
	Question question = question_of(host, GOAL_LATENCY, 0, MAX(most, 1U));
	Choice choice = { .open_ended = true };
	unsigned cores;

	(void)choose(host->input->records, &question, &choice);
	cores = choice.open_ended ? MAX(choice.cores, rule_of_thumb(host)) : choice.cores;
	return MAX(MIN(cores, most), 1U);
}

Choice size_for_throughput(const HostState *host, unsigned cores, unsigned most)
{
	Question question = question_of(host, GOAL_THROUGHPUT, cores, MAX(most, 1U));
	Choice choice = {};

	if (choose(host->input->records, &question, &choice) < 0)
		choice = (Choice){
			.cores = MAX(MIN(MIN(FEW_CORES, rule_of_thumb(host)), most), 1U),
			.open_ended = true,
		};
	choice.cores = cores ?: choice.cores;
	if (choice.open_ended) {
		/* The measured speed holds only for the measured number of instances. */
		if (most / choice.cores != choice.instances)
			choice.gflops = 0;
		choice.instances = most / choice.cores;
	}
	choice.instances = MAX(choice.instances, 1U);
	return choice;
}

int size_rate(const HostState *host, unsigned cores, Choice *ret_choice)
{
	Question question = question_of(host, GOAL_LATENCY, cores, cores);

	return choose(host->input->records, &question, ret_choice);
}
