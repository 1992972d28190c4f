#include "lib/varlink.h"

#include <sys/socket.h>

static const struct {
	int code;
	const char *name;
} errors[] = {
	{ -EINVAL, VARLINK_INTERFACE ".InvalidRequest" },
	{ -EBUSY, VARLINK_INTERFACE ".NoRoom" },
	{ -ERANGE, VARLINK_INTERFACE ".NeverFits" },
	{ -EPERM, VARLINK_INTERFACE ".NotAllowed" },
	{ -ENOENT, VARLINK_INTERFACE ".NotFound" },
	{ -ESRCH, VARLINK_INTERFACE ".NoSuchProcess" },
	{ -EDQUOT, VARLINK_INTERFACE ".LimitReached" },
	{ -EUSERS, VARLINK_INTERFACE ".LimitReached" },
	{ -ENODATA, VARLINK_INTERFACE ".NotProbed" },
	{ -EOPNOTSUPP, VARLINK_INTERFACE ".NotSupported" },
	{ -ETXTBSY, VARLINK_INTERFACE ".TooManyThreads" },
	{ -ENOBUFS, VARLINK_INTERFACE ".FellBehind" },
};

const char *varlink_error_name(int code)
{
	ARRAY_FOREACH(error, errors, ELEMENTSOF(errors))
		if (error->code == code)
			return error->name;
	return VARLINK_INTERFACE ".Failed";
}

int varlink_error_code(const char *name)
{
	ARRAY_FOREACH(error, errors, ELEMENTSOF(errors))
		if (streq(error->name, name))
			return error->code;
	return -EIO;
}

int socket_address(const char *path, struct sockaddr_un *ret_address, Error *error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!path[0] || strlen(path) >= sizeof(address.sun_path))
		return error_set(error, -ENAMETOOLONG, "a socket's path takes 1 to %zu bytes: %s",
				 sizeof(address.sun_path) - 1, path);
	memcpy(address.sun_path, path, strlen(path));
	*ret_address = address;
	return 0;
}

void varlink_buffer_clear(VarlinkBuffer *buffer)
{
	if (buffer->data)
		free(buffer->data - buffer->dropped);
	*buffer = (VarlinkBuffer){};
}

int varlink_buffer_append(VarlinkBuffer *buffer, const void *data, size_t size)
{
	size_t needed = buffer->dropped + buffer->size + size;

	if (size == 0)
		return 0;
	if (needed > buffer->capacity) {
		size_t capacity = MAX(MAX(2 * buffer->capacity, needed), 1024);
		char *grown =
			realloc(buffer->data ? buffer->data - buffer->dropped : NULL, capacity);

		if (!grown)
			return -ENOMEM;
		buffer->data = grown + buffer->dropped;
		buffer->capacity = capacity;
	}
	memcpy(buffer->data + buffer->size, data, size);
	buffer->size += size;
	return 0;
}

void varlink_buffer_drop(VarlinkBuffer *buffer, size_t size)
{
	/* An idle connection holds no memory. */
	if (size == buffer->size) {
		varlink_buffer_clear(buffer);
		return;
	}
	buffer->data += size;
	buffer->dropped += size;
	buffer->size -= size;
	buffer->scanned = 0;
	/* To move the rest each time would make a long message take quadratic time. */
	if (buffer->dropped >= buffer->size) {
		buffer->data = memmove(buffer->data - buffer->dropped, buffer->data, buffer->size);
		buffer->dropped = 0;
	}
}

static int append_piece(const char *piece, size_t size, void *buffer)
{
	return varlink_buffer_append(buffer, piece, size) < 0 ? -1 : 0;
}

int varlink_buffer_append_json(VarlinkBuffer *buffer, const json_t *value)
{
	int flags = JSON_COMPACT | JSON_REAL_PRECISION(15);

	return json_dump_callback(value, append_piece, buffer, flags) < 0 ? -ENOMEM : 0;
}

int varlink_buffer_append_message(VarlinkBuffer *buffer, const json_t *message)
{
	size_t before = buffer->size;

	if (varlink_buffer_append_json(buffer, message) < 0 ||
	    varlink_buffer_append(buffer, "", 1) < 0) {
		buffer->size = before;
		return -ENOMEM;
	}
	return 0;
}

bool varlink_buffer_has_message(VarlinkBuffer *buffer)
{
	if (buffer->scanned < buffer->size)
		buffer->scanned +=
			strnlen(buffer->data + buffer->scanned, buffer->size - buffer->scanned);
	return buffer->scanned < buffer->size;
}

int varlink_buffer_take(VarlinkBuffer *buffer, bool limited, json_t **ret_message, Error *error)
{
	_cleanup_(json_decrefp) json_t *message = NULL;
	bool complete = varlink_buffer_has_message(buffer);
	json_error_t problem;
	int r;

	if (limited && buffer->scanned > VARLINK_CALL_MAX)
		return error_set(error, -EMSGSIZE, "a message may be %u MiB long at most",
				 VARLINK_CALL_MAX >> 20);
	if (!complete)
		return 0;
	if (limited && json_check_complexity(buffer->data, VARLINK_DEPTH_MAX, VARLINK_VALUES_MAX,
					     "a message", error) < 0)
		return -EMSGSIZE;
	r = json_parse(buffer->data, buffer->scanned, JSON_REJECT_DUPLICATES, &message, &problem);
	varlink_buffer_drop(buffer, buffer->scanned + 1);
	if (r == -ENOMEM)
		return error_set(error, r, "cannot read a message: %s", strerror(-r));
	if (!json_is_object(message))
		return error_set(error, -EBADMSG, "a message must be one JSON object: %s",
				 message ? "this is an array" : problem.text);
	*ret_message = TAKE_PTR(message);
	return 1;
}
