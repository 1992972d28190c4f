#include "client/probe.h"

int probe_for_request(Connection *connection, const Request *request, const Budget *budget,
		      json_t **ret_records, Error *error)
{
	*ret_records = NULL;
	return connection_stream(connection, "Probe", NULL, NULL, NULL, NULL, error);
}
