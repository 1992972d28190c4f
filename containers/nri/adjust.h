/* The reply to CreateContainer. */
#pragma once

#include "containers/container.h"
#include "containers/nri/nri.pb-c.h"

/* `changes` are those of the variables. The caller frees the `data` of the result. */
int adjustment_pack(const Adjustment *adjustment, const json_t *changes,
		    ProtobufCBinaryData *ret_reply);
