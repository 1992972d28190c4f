#include "lib/node-memory.h"

#include "lib/file.h"
#include "lib/text.h"

#define NODE_FOLDER "/sys/devices/system/node"

int node_memory_read(const IdSet *nodes, NodeMemory *ret_memory)
{
	NodeMemory memory = {};

	ID_SET_FOREACH(node, nodes) {
		uint64_t cached, in_use, unused; /* in KiB */
		char text[4096];
		int r = file_read_small(text, sizeof(text), NODE_FOLDER "/node%d/meminfo", node);

		if (r < 0 && access(NODE_FOLDER, F_OK) < 0)
			r = file_read_small(text, sizeof(text), "/proc/meminfo");
		if (r < 0)
			return r;
		cached = text_number_after(text, "Active(file):") +
			 text_number_after(text, "Inactive(file):");
		in_use = text_number_after(text, "Mapped:") + text_number_after(text, "Dirty:") +
			 text_number_after(text, "Writeback:");
		unused = text_number_after(text, "MemFree:") + cached - MIN(cached, in_use);
		memory.bytes += text_number_after(text, "MemTotal:") << 10;
		memory.available += unused << 10;
	}
	memory.available = MIN(memory.available, memory.bytes);
	*ret_memory = memory;
	return 0;
}
