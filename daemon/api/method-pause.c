/* Pause and Resume. */
#include "daemon/allocate/pause.h"
#include "daemon/api/methods.h"

static int set_paused(Call *call, bool paused, Error *error)
{
	int r;

	if (call->api->embedded)
		return error_set(error, -EOPNOTSUPP,
				 "a pause needs the service, and it is not running");
	r = call_require_admin(call, paused ? "pause numapin" : "resume numapin", error);
	if (r >= 0)
		r = allocator_set_paused(call->api->allocator, paused, error);
	return r < 0 ? r : call_reply(call, NULL);
}

int method_pause(Call *call, Error *error)
{
	return set_paused(call, true, error);
}

int method_resume(Call *call, Error *error)
{
	return set_paused(call, false, error);
}
