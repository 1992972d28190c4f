#include "daemon/api/methods.h"

#include <ctype.h>

#include "daemon/api/link.h"

#define SERVICE_INTERFACE "org.varlink.service"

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

static const char *description_of(const char *interface)
{
	if (streq(interface, VARLINK_INTERFACE))
		return manager_description;
	return streq(interface, SERVICE_INTERFACE) ? service_description : NULL;
}

static int method_get_info(Call *call, Error *error)
{
	return call_reply(call, json_pack("{s:s,s:s,s:s,s:s,s:[s,s]}", "vendor", PACKAGE_NAME,
					  "product", "numapind", "version", PACKAGE_VERSION, "url",
					  "man:numapin-varlink(7)", "interfaces", SERVICE_INTERFACE,
					  VARLINK_INTERFACE));
}

static int method_get_interface_description(Call *call, Error *error)
{
	const char *interface = json_get_string(call->parameters, "interface");
	const char *description = description_of(interface);

	if (!description)
		return call_fail_standard(call, "InterfaceNotFound", "interface", interface);
	return call_reply(call, json_pack("{s:s}", "description", description));
}

static const struct {
	const char *name;
	Method run;
} methods[] = {
	{ "GetInfo", method_get_info },
	{ "GetInterfaceDescription", method_get_interface_description },

	{ "Plan", method_plan },
	{ "Launch", method_launch },
	{ "Reserve", method_reserve },
	{ "Release", method_release },
	{ "GetStatus", method_get_status },

	{ "Repin", method_repin },
	{ "Unpin", method_unpin },
	{ "CountMigration", method_count_migration },

	{ "GetCapacity", method_get_capacity },
	{ "Watch", method_watch },
	{ "GetMetrics", method_get_metrics },

	{ "GetTopology", method_get_topology },

	{ "Probe", method_probe },

	{ "ListRecords", method_list_records },
	{ "ImportRecords", method_import_records },
	{ "ForgetRecords", method_forget_records },
	{ "ListProfiles", method_list_profiles },
	{ "SaveProfile", method_save_profile },
	{ "ImportProfiles", method_import_profiles },
	{ "ForgetProfiles", method_forget_profiles },
};

/* The text that follows the bracket which opens the method's parameters, or NULL. */
static const char *find_signature(const char *description, const char *method)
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

int method_call(const char *name, Call *call, Error *error)
{
	const char *dot = strrchr(name, '.') ?: name, *description, *signature, *parameter;
	char interface[256];
	json_t *value;

	snprintf(interface, sizeof(interface), "%.*s", (int)(dot - name), name);
	description = description_of(interface);
	if (!description)
		return call_fail_standard(call, "InterfaceNotFound", "interface", interface);
	signature = find_signature(description, dot + 1);
	if (!signature)
		return call_fail_standard(call, "MethodNotFound", "method", name);
	if (!json_is_object(call->parameters))
		return call_fail_standard(call, "InvalidParameter", "parameter", "parameters");
	json_object_foreach(call->parameters, parameter, value)
		if (!signature_has(signature, parameter))
			return call_fail_standard(call, "InvalidParameter", "parameter", parameter);
	ARRAY_FOREACH(method, methods, ELEMENTSOF(methods))
		if (streq(method->name, dot + 1))
			return method->run(call, error);
	return call_fail_standard(call, "MethodNotFound", "method", name);
}
