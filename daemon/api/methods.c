#include "daemon/api/methods.h"

#include "daemon/api/interface.h"
#include "lib/varlink.h"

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
	const char *description = interface_description(interface);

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

int method_call(const char *name, Call *call, Error *error)
{
	const char *dot = strrchr(name, '.') ?: name, *description, *signature, *parameter;
	char interface[256];

	snprintf(interface, sizeof(interface), "%.*s", (int)(dot - name), name);
	description = interface_description(interface);
	if (!description)
		return call_fail_standard(call, "InterfaceNotFound", "interface", interface);
	signature = interface_parameters(description, dot + 1);
	if (!signature)
		return call_fail_standard(call, "MethodNotFound", "method", name);
	if (!json_is_object(call->parameters))
		return call_fail_standard(call, "InvalidParameter", "parameter", "parameters");
	parameter = interface_find_unknown(signature, call->parameters);
	if (parameter)
		return call_fail_standard(call, "InvalidParameter", "parameter", parameter);
	ARRAY_FOREACH(method, methods, ELEMENTSOF(methods))
		if (streq(method->name, dot + 1))
			return method->run(call, error);
	return call_fail_standard(call, "MethodNotFound", "method", name);
}
