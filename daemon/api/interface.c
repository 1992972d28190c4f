#include "daemon/api/interface.h"

#include <ctype.h>

#include "lib/varlink.h"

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

void interface_note_unknown(const char *type, const json_t *list, json_t *notes)
{
	char text[256];
	int length = snprintf(text, sizeof(text), "\ntype %s (", type);
	const char *fields = strstr(manager_description, text);
	json_t *object;
	size_t index;

	json_array_foreach(list, index, object) {
		const char *name = fields ? interface_find_unknown(fields + length, object) : NULL;

		if (!name)
			continue;
		snprintf(text, sizeof(text),
			 "entry %zu has the unknown field \"%.64s\", which is ignored; "
			 "numapin-varlink(7) lists those of a %s",
			 index + 1, name, type);
		json_array_append_new(notes, json_text(text));
		return;
	}
}
