#include "daemon/api/methods.h"
#include "daemon/topology/topology.h"

int method_get_topology(Call *call, Error *error)
{
	json_t *reply = topology_to_json(call->manager->topology);

	if (!reply)
		return -ENOMEM;
	json_object_set_new(reply, "reserved_cpus",
			    json_id_set(&call->manager->config.reserved_cpus));
	return call_reply(call, reply);
}
