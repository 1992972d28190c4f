/* What containerd sends: the answer is the same however the bytes arrive, and is well framed. */
#include "containers/nri/plugin.h"
#include "tests/fuzz/fuzz.h"

static int check_reply(TtrpcHeader header, ProtobufCBinaryData body, void *unused)
{
	REQUIRE(header.channel == TTRPC_PLUGIN && header.type == TTRPC_RESPONSE);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(plugin_clear) Plugin at_once = {}, in_parts = {};
	_cleanup_(ttrpc_input_clear) TtrpcInput replies = {};
	const VarlinkBuffer *output = &at_once.output;
	int whole, r = 0;

	REQUIRE(setenv("NUMAPIN_SOCKET", "/dev/null/none", true) == 0);
	whole = plugin_receive(&at_once, data, size);
	for (size_t done = 0; r >= 0 && done < size; done += 7)
		r = plugin_receive(&in_parts, data + done, MIN(size - done, 7U));
	REQUIRE(r == whole && output->size == in_parts.output.size);
	if (!output->size)
		return 0;
	REQUIRE(memcmp(output->data, in_parts.output.data, output->size) == 0);
	REQUIRE(ttrpc_receive(&replies, output->data, output->size, check_reply, NULL) >= 0);
	REQUIRE(!replies.frames.size && !replies.channels[0].size);
	return 0;
}
