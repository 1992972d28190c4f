#include "daemon/api/interface.h"

#include <ctype.h>

#include "lib/varlink.h"

#define UNKNOWN_NOTES_MAX 8
#define NAME_SHOWN_MAX 64

static const char manager_description[] =
#include "daemon/api/interface.inc"
	;

static const char service_description[] =
	"# What every Varlink service answers.\n"
	"interface " SERVICE_INTERFACE "\n\n"
	"method GetInfo() -> (\n"
	"  vendor: string,\n  product: string,\n  version: string,\n  url: string,\n"
	"  interfaces: []string\n)\n\n"
	"method GetInterfaceDescription(interface: string) -> (description: string)\n\n"
	"error InterfaceNotFound (interface: string)\n\n"
	"error MethodNotFound (method: string)\n\n"
	"error MethodNotImplemented (method: string)\n\n"
	"error InvalidParameter (parameter: string)\n";

const char *interface_description(const char *interface)
{
	if (streq(interface, VARLINK_INTERFACE))
		return manager_description;
	return streq(interface, SERVICE_INTERFACE) ? service_description : NULL;
}

const char *interface_parameters(const char *description, const char *method)
{
	char start[128];
	int length = snprintf(start, sizeof(start), "\nmethod %.100s(", method);
	const char *found = strstr(description, start);

	return found ? found + length : NULL;
}

static bool signature_has(const char *signature, const char *parameter)
{
	for (int depth = 1; depth > 0 && *signature; signature++) {
		const char *rest;

		if (*signature == '#')
			signature = strchrnul(signature, '\n') - 1;
		depth += (*signature == '(') - (*signature == ')');
		if (depth != 1 || !isalpha((unsigned char)*signature) ||
		    isalnum((unsigned char)signature[-1]) || signature[-1] == '_')
			continue;
		rest = startswith(signature, parameter);
		if (rest && *rest == ':')
			return true;
	}
	return false;
}

const char *interface_find_unknown(const char *fields, json_t *object)
{
	const char *name;
	json_t *value;

	json_object_foreach(object, name, value)
		if (!signature_has(fields, name))
			return name;
	return NULL;
}

static json_t *describe_unknown(const char *type, size_t entry, const char *name, bool is_last)
{
	char text[256];

	snprintf(text, sizeof(text),
		 "entry %zu has the unknown field \"%s\", which is ignored%s; "
		 "numapin-varlink(7) lists those of a %s",
		 entry, name, is_last ? ", as are any further ones" : "", type);
	return json_text(text);
}

void interface_collect_unknown(const char *type, const json_t *list, size_t earlier,
			       json_t **unknown)
{
	_cleanup_(json_decrefp) json_t *known = json_object();
	char start[64];
	int length = snprintf(start, sizeof(start), "\ntype %s (", type);
	const char *fields = strstr(manager_description, start), *name;
	json_t *object, *value;
	size_t index;

	*unknown = *unknown ?: json_object();
	json_array_foreach(list, index, object)
		json_object_foreach(object, name, value) {
			size_t count = json_object_size(*unknown);
			char shown[NAME_SHOWN_MAX + 1]; /* the whole may take megabytes */

			if (!fields || count == UNKNOWN_NOTES_MAX)
				return;
			if (json_object_get(known, name))
				continue;
			snprintf(shown, sizeof(shown), "%s", name);
			if (signature_has(fields + length, name))
				json_object_set_new(known, name, json_true());
			else if (!json_object_get(*unknown, shown))
				json_object_set_new_nocheck(
					*unknown, shown,
					describe_unknown(type, earlier + index + 1, shown,
							 count + 1 == UNKNOWN_NOTES_MAX));
		}
}

void interface_note_unknown(json_t *unknown, json_t *notes)
{
	const char *name;
	json_t *note;

	json_object_foreach(unknown, name, note)
		json_array_append(notes, note);
}

void interface_hint_unknown(json_t *unknown, Error *error)
{
	const json_t *first = json_object_iter_value(json_object_iter(unknown));

	if (first)
		error_hint(error, "%s", json_string_value(first));
}
