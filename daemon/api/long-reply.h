/* A reply whose arrays are too long to be built in the event loop. Any thread may write one. */
#pragma once

#include "lib/varlink.h"

/* Zeroed, it is empty. */
typedef struct LongReply {
	VarlinkBuffer text;
	bool has_items; /* the last array does */
	bool failed;    /* for lack of memory */
} LongReply;

void long_reply_begin_array(LongReply *reply, const char *name);
/* Takes over `item`. */
void long_reply_add(LongReply *reply, json_t *item);

/*
 * Appends to `output` the message `rest`, with the arrays among its parameters. It must have some
 * of its own, and they must be its first member.
 */
int long_reply_finish(LongReply *reply, const json_t *rest, VarlinkBuffer *output);

void long_reply_clear(LongReply *reply);
