/*
 * NRI's framing. The socket carries two channels in frames: u32 channel, u32 length, bytes. Each
 * channel carries ttrpc messages: u32 length, u32 stream, u8 type, u8 flags, protobuf. Integers are
 * big-endian, and a message may lie in any number of frames.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "lib/varlink.h"

#define TTRPC_MESSAGE_MAX (4U << 20)

typedef enum TtrpcChannel {
	TTRPC_PLUGIN = 1, /* the runtime's calls, and the plugin's replies */
	TTRPC_RUNTIME,
} TtrpcChannel;

typedef enum TtrpcType {
	TTRPC_REQUEST = 1,
	TTRPC_RESPONSE,
} TtrpcType;

typedef struct TtrpcHeader {
	TtrpcChannel channel;
	uint32_t stream;
	TtrpcType type;
} TtrpcHeader;

/* A negative errno ends the connection. */
typedef int (*TtrpcHandler)(TtrpcHeader header, ProtobufCBinaryData body, void *userdata);

/* Zeroed, nothing has arrived. */
typedef struct TtrpcInput {
	VarlinkBuffer frames, channels[TTRPC_RUNTIME];
} TtrpcInput;

void ttrpc_input_clear(TtrpcInput *input);

/* Hands over each message that the bytes complete. Returns -EBADMSG where the framing is broken. */
int ttrpc_receive(TtrpcInput *input, const void *bytes, size_t size, TtrpcHandler handler,
		  void *userdata);

/* Appends a message to `output`, in frames. */
int ttrpc_append(VarlinkBuffer *output, TtrpcHeader header, const ProtobufCMessage *message);

/* The caller frees `data`. */
int protobuf_pack(const ProtobufCMessage *message, ProtobufCBinaryData *ret_bytes);

static inline void protobuf_freep(void *message)
{
	protobuf_c_message_free_unpacked(*(ProtobufCMessage **)message, NULL);
}
