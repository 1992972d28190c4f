#include "client/commands/numactl/report.h"

#include "client/commands/numactl/lists.h"
#include "client/commands/numactl/policy.h"
#include "client/output/output.h"
#include "lib/file.h"
#include "lib/proc.h"

static void print_weights(const IdSet *nodes)
{
	fputs("interleaveweights: ", stdout);
	ID_SET_FOREACH(node, nodes) {
		char weight[16];
		int r = file_read_small(weight, sizeof(weight),
					"/sys/kernel/mm/mempolicy/weighted_interleave/node%d",
					node);

		printf("%s ", r < 0 ? "1" : weight);
	}
	putchar('\n');
}

static void print_policy(const NodePolicy *policy)
{
	int node = id_set_first(&policy->nodes);

	printf("policy: %s\npreferred node: ", node_policy_name(policy));
	switch (policy->mode) {
	case NODE_POLICY_INTERLEAVE:
	case NODE_POLICY_WEIGHTED_INTERLEAVE:
		node = MAX(node, node_policy_node_at(NULL));
		printf("%d (interleave next)\n", node);
		list_print("interleavemask", &policy->nodes);
		if (policy->mode == NODE_POLICY_WEIGHTED_INTERLEAVE)
			print_weights(&policy->nodes);
		printf("interleavenode: %d\n", node);
		break;
	case NODE_POLICY_PREFERRED_MANY:
		printf("%d (preferred-many)\n", node);
		break;
	default:
		if (node < 0)
			puts("current");
		else
			printf("%d\n", node);
	}
}

static IdSet nodes_of_cpus(const IdSet *cpus)
{
	IdSet nodes = list_nodes_to_run_on();

	ID_SET_FOREACH(node, &nodes) {
		IdSet of_node = list_cpus_of_node(node);

		if (!id_set_overlaps(&of_node, cpus))
			id_set_remove(&nodes, node);
	}
	return nodes;
}

int report_process(Error *error)
{
	IdSet cpus = {}, nodes, allowed = list_from_bitmask(numa_all_nodes_ptr);
	NodePolicy policy = {};
	int r;

	if (affinity_get(0, &cpus) < 0)
		return error_set(error, -errno, "cannot read the CPU mask: %m");
	if (numa_available() < 0) {
		list_print("physcpubind", &cpus);
		puts("No NUMA support available on this system.");
		return error_set(error, -ENOSYS, "the kernel offers no memory policies");
	}
	r = node_policy_get(NULL, &policy);
	if (r < 0)
		warning("cannot read the memory policy, so it is shown as default: %s",
			strerror(-r));
	nodes = nodes_of_cpus(&cpus);

	print_policy(&policy);
	list_print("physcpubind", &cpus);
	list_print("cpubind", &nodes);
	list_print("nodebind", &nodes);
	list_print("membind", policy.mode == NODE_POLICY_BIND ? &policy.nodes : &allowed);
	list_print("preferred", &policy.nodes);
	if (policy.balancing)
		puts("balancing: on");
	return 0;
}

static void print_cpus(int node, bool compress)
{
	IdSet cpus = list_cpus_of_node(node);

	printf("node %d cpus:", node);
	if (compress) {
		if (!id_set_is_empty(&cpus))
			putchar(' ');
		for (const char *list = ID_SET_TEXT(&cpus); *list; list++)
			printf(*list == ',' ? "%c " : "%c", *list);
		printf(" (%u)", id_set_count(&cpus));
	} else {
		ID_SET_FOREACH(cpu, &cpus)
			printf(" %d", cpu);
	}
	putchar('\n');
}

static void print_memory(int node, const char *label, long long bytes)
{
	if (bytes < 0)
		printf("node %d %s: <not available>\n", node, label);
	else
		printf("node %d %s: %lld MB\n", node, label, bytes / (1024 * 1024));
}

static void print_distances(const IdSet *nodes)
{
	if (numa_distance(numa_max_node(), id_set_first(nodes)) == 0) {
		puts("No distance information available.");
		return;
	}
	fputs("node distances:\nnode ", stdout);
	ID_SET_FOREACH(to, nodes)
		printf(" %2d ", to);
	putchar('\n');
	ID_SET_FOREACH(from, nodes) {
		printf(" %2d: ", from);
		ID_SET_FOREACH(to, nodes)
			printf(" %2d ", numa_distance(from, to));
		putchar('\n');
	}
}

int report_hardware(bool compress_cpus, Error *error)
{
	IdSet nodes = list_from_bitmask(numa_nodes_ptr);

	if (numa_available() < 0) {
		puts("No NUMA available on this system");
		return error_set(error, -ENOSYS, "the kernel offers no memory policies");
	}
	printf("available: %u nodes (%s)\n", id_set_count(&nodes), ID_SET_TEXT(&nodes));
	ID_SET_FOREACH(node, &nodes) {
		long long free_bytes = -1, bytes = numa_node_size64(node, &free_bytes);

		print_cpus(node, compress_cpus);
		print_memory(node, "size", bytes);
		print_memory(node, "free", free_bytes);
	}
	print_distances(&nodes);
	return 0;
}
