#include "daemon/probe/prober.h"

struct Prober {
	Manager *manager;
};

int prober_new(Manager *manager, Prober **ret_prober)
{
	Prober *prober = calloc(1, sizeof(*prober));

	if (!prober)
		return -ENOMEM;
	prober->manager = manager;
	*ret_prober = prober;
	return 0;
}

void prober_free(Prober *prober)
{
	free(prober);
}

void prober_refresh(Prober *prober)
{
}

void prober_yield(Prober *prober)
{
}

void prober_collect_cpus(Prober *prober, IdSet *cpus)
{
}

bool prober_is_needed(Prober *prober, const Request *request, const Budget *budget, uid_t uid)
{
	return false;
}
