#include "containers/unit/systemd.h"

#define DESTINATION "org.freedesktop.systemd1"
#define MANAGER_PATH "/org/freedesktop/systemd1"
#define PROPERTIES "org.freedesktop.DBus.Properties"

void systemd_close(Systemd *systemd)
{
	systemd->bus = sd_bus_flush_close_unref(systemd->bus);
}

static json_t *read_value(sd_bus_message *message);

/* Up to the end of the container that the message is in. */
static json_t *read_values(sd_bus_message *message)
{
	json_t *values = json_array(), *value;

	while ((value = read_value(message)))
		json_array_append_new(values, value);
	return values;
}

static json_t *read_container(sd_bus_message *message, char type, const char *contents)
{
	bool is_map = type == SD_BUS_TYPE_ARRAY && startswith(contents, "{s");
	_cleanup_(json_decrefp) json_t *values = NULL;
	json_t *map, *pair;
	size_t i;

	if (sd_bus_message_enter_container(message, type, contents) < 0)
		return NULL;
	values = read_values(message);
	if (sd_bus_message_exit_container(message) < 0)
		return NULL;
	if (!is_map)
		return json_incref(type == SD_BUS_TYPE_VARIANT ? json_array_get(values, 0)
							       : values);
	map = json_object();
	json_array_foreach(values, i, pair)
		json_object_set(map, json_string_value(json_array_get(pair, 0)),
				json_array_get(pair, 1));
	return map;
}

/* systemd's "infinity" comes out as -1. */
static json_t *read_value(sd_bus_message *message)
{
	union {
		uint64_t number;
		const char *text;
	} value = {};
	const char *contents;
	char type;

	if (sd_bus_message_peek_type(message, &type, &contents) <= 0)
		return NULL;
	if (contents)
		return read_container(message, type, contents);
	if (sd_bus_message_read_basic(message, type, &value) <= 0)
		return NULL;
	if (strchr("sog", type))
		return json_string_nocheck(value.text);
	if (type == SD_BUS_TYPE_BOOLEAN)
		return json_boolean(value.number);
	return json_integer(type == SD_BUS_TYPE_INT32 ? (int32_t)value.number
						      : (json_int_t)value.number);
}

static int call(Systemd *systemd, const char *path, const char *interface, const char *method,
		json_t **ret_values, Error *error, const char *types, va_list values)
{
	_cleanup_(sd_bus_error_free) sd_bus_error problem = SD_BUS_ERROR_NULL;
	_cleanup_(sd_bus_message_unrefp) sd_bus_message *request = NULL, *reply = NULL;
	int r = systemd->bus    ? 0
		: systemd->user ? sd_bus_open_user(&systemd->bus)
				: sd_bus_open_system(&systemd->bus);

	if (r < 0)
		return error_set(error, -EIO, "cannot reach %s systemd over D-Bus: %s",
				 systemd->user ? "your own" : "the host's", strerror(-r));
	r = sd_bus_message_new_method_call(systemd->bus, &request, DESTINATION, path, interface,
					   method);
	if (r >= 0)
		r = sd_bus_message_appendv(request, types, values);
	if (r >= 0)
		r = sd_bus_call(systemd->bus, request, 0, &problem, &reply);
	if (r < 0)
		return error_set(error, -EIO, "systemd refuses %s: %s", method,
				 problem.message ?: strerror(-r));
	if (ret_values)
		*ret_values = read_values(reply);
	return 0;
}

int systemd_call(Systemd *systemd, json_t **ret_values, Error *error, const char *method,
		 const char *types, ...)
{
	va_list values;
	int r;

	va_start(values, types);
	r = call(systemd, MANAGER_PATH, DESTINATION ".Manager", method, ret_values, error, types,
		 values);
	va_end(values);
	return r;
}

static int ask(Systemd *systemd, const char *unit, json_t **ret_value, Error *error,
	       const char *method, const char *types, ...)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	_cleanup_(freep) char *path = NULL;
	va_list values;
	int r;

	if (unit && sd_bus_path_encode(MANAGER_PATH "/unit", unit, &path) < 0)
		return -ENOMEM;
	va_start(values, types);
	r = call(systemd, path ?: MANAGER_PATH, PROPERTIES, method, &reply, error, types, values);
	va_end(values);
	*ret_value = json_incref(json_array_get(reply, 0));
	return r >= 0 && !*ret_value ? -EBADMSG : r;
}

int systemd_properties(Systemd *systemd, const char *unit, json_t **ret_properties, Error *error)
{
	return ask(systemd, unit, ret_properties, error, "GetAll", "s", "");
}

json_t *systemd_property(Systemd *systemd, const char *unit, const char *interface,
			 const char *name)
{
	json_t *value = NULL;
	char whole[64];

	snprintf(whole, sizeof(whole), DESTINATION ".%s", interface);
	(void)ask(systemd, unit, &value, NULL, "Get", "ss", whole, name);
	return value;
}

bool systemd_has_job(Systemd *systemd, const char *unit)
{
	_cleanup_(json_decrefp) json_t *job = systemd_property(systemd, unit, "Unit", "Job");

	return json_integer_value(json_array_get(job, 0)) != 0;
}
