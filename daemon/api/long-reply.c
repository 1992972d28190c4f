#include "daemon/api/long-reply.h"

#define OPENING "{\"parameters\":{"

static void append(LongReply *reply, const char *text)
{
	reply->failed |= varlink_buffer_append(&reply->text, text, strlen(text)) < 0;
}

void long_reply_begin_array(LongReply *reply, const char *name)
{
	append(reply, reply->text.size ? "],\"" : OPENING "\"");
	append(reply, name);
	append(reply, "\":[");
	reply->has_items = false;
}

void long_reply_add(LongReply *reply, json_t *item)
{
	if (reply->has_items)
		append(reply, ",");
	reply->has_items = true;
	reply->failed |= varlink_buffer_append_json(&reply->text, item) < 0;
	json_decref(item);
}

int long_reply_finish(LongReply *reply, const json_t *rest, VarlinkBuffer *output)
{
	_cleanup_(varlink_buffer_clear) VarlinkBuffer tail = {};

	append(reply, "],");
	if (reply->failed || varlink_buffer_append_message(&tail, rest) < 0 ||
	    varlink_buffer_append(&reply->text, tail.data + strlen(OPENING),
				  tail.size - strlen(OPENING)) < 0)
		return -ENOMEM;
	if (output->size)
		return varlink_buffer_append(output, reply->text.data, reply->text.size);
	varlink_buffer_clear(output);
	*output = reply->text;
	*reply = (LongReply){};
	return 0;
}

void long_reply_clear(LongReply *reply)
{
	varlink_buffer_clear(&reply->text);
}
