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
	bool in_transaction;
	const char *needs_host; /* what a service that simulates a machine does not do */
} methods[] = {
	{ "GetInfo", method_get_info },
	{ "GetInterfaceDescription", method_get_interface_description },

	{ "Plan", method_plan, true },
	{ "Launch", method_launch, true, "launches nothing" },
	{ "Reserve", method_reserve, true },
	{ "Release", method_release, true },
	{ "GetStatus", method_get_status, true },

	{ "Repin", method_repin, false, "moves no process" },
	{ "Unpin", method_unpin, false, "moves no process" },
	{ "CountMigration", method_count_migration, true },
	{ "Pause", method_pause, true },
	{ "Resume", method_resume, true },

	{ "GetCapacity", method_get_capacity, true },
	{ "Watch", method_watch, true },
	{ "GetMetrics", method_get_metrics, true },
	{ "GetHistory", method_get_history, true, "has no history" },

	{ "GetTopology", method_get_topology },

	{ "Probe", method_probe, false, "cannot probe" },

	{ "ListRecords", method_list_records },
	{ "StageRecords", method_stage_records },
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
	ARRAY_FOREACH(method, methods, ELEMENTSOF(methods)) {
		_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
		int r;

		if (!streq(method->name, dot + 1))
			continue;
		if (method->needs_host && call->api->topology->simulated)
			return error_set(error, -EOPNOTSUPP,
					 "the service simulates another machine, so it %s",
					 method->needs_host);
		r = method->in_transaction
			    ? lease_table_begin(call->api->table, &transaction, error)
			    : 0;
		return r < 0 ? r : method->run(call, error);
	}
	return call_fail_standard(call, "MethodNotFound", "method", name);
}
