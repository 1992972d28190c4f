#include "lib/node-memory.h"

#include "lib/file.h"
#include "lib/text.h"

#define NODE_FOLDER "/sys/devices/system/node"

static uint64_t meminfo_bytes(const char *text, const char *field)
{
	return text_number_after(text, field) << 10;
}

int node_memory_read(const IdSet *nodes, NodeMemory *ret_memory)
{
	NodeMemory memory = {};

	ID_SET_FOREACH(node, nodes) {
		uint64_t cached, in_use;
		char text[4096];
		int r = file_read_small(text, sizeof(text), NODE_FOLDER "/node%d/meminfo", node);

		if (r < 0 && access(NODE_FOLDER, F_OK) < 0)
			r = file_read_small(text, sizeof(text), "/proc/meminfo");
		if (r < 0)
			return r;
		cached = meminfo_bytes(text, "Active(file):") +
			 meminfo_bytes(text, "Inactive(file):");
		in_use = meminfo_bytes(text, "Mapped:") + meminfo_bytes(text, "Dirty:") +
			 meminfo_bytes(text, "Writeback:");
		memory.bytes += meminfo_bytes(text, "MemTotal:");
		memory.available += meminfo_bytes(text, "MemFree:") + cached - MIN(cached, in_use);
	}
	memory.available = MIN(memory.available, memory.bytes);
	*ret_memory = memory;
	return 0;
}
