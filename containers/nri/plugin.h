/* NRI's plugin protocol, from the bytes that containerd sends to the bytes that it gets back. */
#pragma once

#include "containers/nri/running.h"
#include "containers/nri/ttrpc.h"

/* Of one connection to containerd. Zeroed, it is new. */
typedef struct Plugin {
	TtrpcInput input;
	VarlinkBuffer output; /* for the caller to send */
	Running running;
	VarlinkBuffer listed; /* the parts of a Synchronize so far: joined, they are one message */
	bool synchronized;    /* every container that is created from now on is seen */
	Error error;
} Plugin;

void plugin_clear(Plugin *plugin);

int plugin_register(Plugin *plugin);

/* After a failure, which `plugin->error` may explain, the connection is of no more use. */
int plugin_receive(Plugin *plugin, const void *bytes, size_t size);
