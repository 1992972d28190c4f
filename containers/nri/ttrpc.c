#include "containers/nri/ttrpc.h"

#include <endian.h>

#define FRAME_HEADER 8
#define MESSAGE_HEADER 10
/* containerd drops a plugin whose frame is larger than the buffer that it happens to read into. */
#define FRAME_SENT_MAX 4096

static uint32_t number_at(const char *bytes)
{
	uint32_t number;

	memcpy(&number, bytes, sizeof(number));
	return be32toh(number);
}

static int append_numbers(VarlinkBuffer *buffer, uint32_t first, uint32_t second)
{
	uint32_t numbers[] = { htobe32(first), htobe32(second) };

	return varlink_buffer_append(buffer, numbers, sizeof(numbers));
}

void ttrpc_input_clear(TtrpcInput *input)
{
	varlink_buffer_clear(&input->frames);
	ARRAY_FOREACH(channel, input->channels, ELEMENTSOF(input->channels))
		varlink_buffer_clear(channel);
}

static int take_messages(VarlinkBuffer *buffer, TtrpcChannel channel, TtrpcHandler handler,
			 void *userdata)
{
	size_t done = 0;
	int r = 0;

	while (r >= 0 && buffer->size - done >= MESSAGE_HEADER) {
		char *start = buffer->data + done;
		size_t length = number_at(start);

		if (length > TTRPC_MESSAGE_MAX)
			return -EBADMSG;
		if (buffer->size - done < MESSAGE_HEADER + length)
			break;
		done += MESSAGE_HEADER + length;
		r = handler((TtrpcHeader){ channel, number_at(start + 4), (uint8_t)start[8] },
			    (ProtobufCBinaryData){ length, (uint8_t *)start + MESSAGE_HEADER },
			    userdata);
	}
	if (done)
		varlink_buffer_drop(buffer, done);
	return r;
}

int ttrpc_receive(TtrpcInput *input, const void *bytes, size_t size, TtrpcHandler handler,
		  void *userdata)
{
	VarlinkBuffer *frames = &input->frames;
	int r = varlink_buffer_append(frames, bytes, size);
	size_t done = 0;

	while (r >= 0 && frames->size - done >= FRAME_HEADER) {
		const char *start = frames->data + done;
		size_t channel = number_at(start), length = number_at(start + 4);

		if (channel < TTRPC_PLUGIN || channel > TTRPC_RUNTIME ||
		    length > MESSAGE_HEADER + TTRPC_MESSAGE_MAX)
			return -EBADMSG;
		if (frames->size - done < FRAME_HEADER + length)
			break;
		done += FRAME_HEADER + length;
		r = varlink_buffer_append(&input->channels[channel - 1], start + FRAME_HEADER,
					  length);
		if (r >= 0)
			r = take_messages(&input->channels[channel - 1], channel, handler,
					  userdata);
	}
	if (done)
		varlink_buffer_drop(frames, done);
	return r;
}

int protobuf_pack(const ProtobufCMessage *message, ProtobufCBinaryData *ret_bytes)
{
	uint8_t *data = malloc(protobuf_c_message_get_packed_size(message) + 1);

	if (!data)
		return -ENOMEM;
	*ret_bytes = (ProtobufCBinaryData){ protobuf_c_message_pack(message, data), data };
	return 0;
}

int ttrpc_append(VarlinkBuffer *output, TtrpcHeader header, const ProtobufCMessage *message)
{
	_cleanup_(varlink_buffer_clear) VarlinkBuffer whole = {};
	_cleanup_(freep) uint8_t *data = NULL;
	ProtobufCBinaryData body;

	if (protobuf_pack(message, &body) < 0)
		return -ENOMEM;
	data = body.data;
	if (append_numbers(&whole, body.len, header.stream) < 0 ||
	    varlink_buffer_append(&whole, (uint8_t[]){ header.type, 0 }, 2) < 0 ||
	    varlink_buffer_append(&whole, data, body.len) < 0)
		return -ENOMEM;
	for (size_t done = 0, length; done < whole.size; done += length) {
		length = MIN(whole.size - done, FRAME_SENT_MAX);
		if (append_numbers(output, header.channel, length) < 0 ||
		    varlink_buffer_append(output, whole.data + done, length) < 0)
			return -ENOMEM;
	}
	return 0;
}
