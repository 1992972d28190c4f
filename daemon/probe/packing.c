#include "daemon/probe/packing.h"

static bool share_domain(const Core *a, const Core *b, Domain domain)
{
	return a->package == b->package && (domain < DOMAIN_NODE || a->node == b->node) &&
	       (domain < DOMAIN_L3 || a->l3 == b->l3);
}

IdSet take_domain(const Topology *topology, IdSet *cores, Domain domain)
{
	int first = id_set_first(cores);
	IdSet taken = {};

	ID_SET_FOREACH(core, cores) {
		if (!share_domain(&topology->cores[first], &topology->cores[core], domain))
			break;
		id_set_add(&taken, core);
	}
	id_set_subtract(cores, &taken);
	return taken;
}

IdSet cores_of_kind(const Topology *topology, const IdSet *cores, unsigned kind)
{
	IdSet found = {};

	ID_SET_FOREACH(core, cores)
		if (topology->cores[core].kind == kind)
			id_set_add(&found, core);
	return found;
}

/* The first domain with `count` cores, or else the largest. */
static IdSet find_domain(const Topology *topology, IdSet cores, Domain domain, unsigned count)
{
	IdSet largest = {};

	while (!id_set_is_empty(&cores) && id_set_count(&largest) < count) {
		IdSet next = take_domain(topology, &cores, domain);

		if (id_set_count(&next) > id_set_count(&largest))
			largest = next;
	}
	return largest;
}

/* Adds up to `count` of `cores` to `packed`, using up one `domain` before it begins another. */
static unsigned fill(const Topology *topology, IdSet cores, Domain domain, unsigned count,
		     IdSet *packed)
{
	unsigned added = 0;

	for (int tight = DOMAIN_L3; tight >= (int)domain; tight--) {
		IdSet inside = find_domain(topology, cores, tight, count);

		if (id_set_count(&inside) >= count)
			return fill(topology, inside, tight + 1, count, packed);
	}
	while (added < count && !id_set_is_empty(&cores)) {
		IdSet part = {};

		if (domain == DOMAIN_COUNT) {
			id_set_add(&part, id_set_first(&cores));
			id_set_unite(packed, &part);
			added++;
		} else {
			part = find_domain(topology, cores, domain, count - added);
			added += fill(topology, part, domain + 1, count - added, packed);
		}
		id_set_subtract(&cores, &part);
	}
	return added;
}

IdSet pack_cores(const Topology *topology, const IdSet *cores, unsigned count)
{
	IdSet packed = {};

	for (unsigned kind = 0; kind < topology->kind_count && count > 0; kind++)
		count -= fill(topology, cores_of_kind(topology, cores, kind), DOMAIN_PACKAGE, count,
			      &packed);
	return packed;
}
