/* One start of a managed unit: reserve, leave the variables for systemd, and hand the lease over.
 */
#include <linux/mempolicy.h>
#include <systemd/sd-daemon.h>

#include "client/calls/exchange.h"
#include "client/output/output.h"
#include "containers/lease.h"
#include "containers/unit/settings.h"
#include "containers/unit/variables-file.h"
#include "containers/unit/verbs.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/unit.h"

/* A unit may wait long for the network, or in ExecStartPre=. The reservation ends with us. */
#define START_TIME (3600 * USEC_PER_SEC)
#define POLL_MIN (2 * USEC_PER_MSEC)
#define POLL_MAX (100 * USEC_PER_MSEC)
#define REQUEST_WORDS_MAX 64

/* systemd takes the name as a pattern, in which a backslash only escapes. */
typedef struct VariablesPath {
	char pattern[PATH_MAX], file[PATH_MAX];
} VariablesPath;

static VariablesPath variables_path(const char *name)
{
	VariablesPath path = {};
	char *out = path.file;

	snprintf(path.pattern, sizeof(path.pattern), "%s/%s",
		 getenv("RUNTIME_DIRECTORY") ?: "/run/" VARIABLES_FOLDER, name);
	for (const char *c = path.pattern; *c; c++)
		if (*c != '\\')
			*out++ = *c;
	return path;
}

/* Only from Environment=: the unit's user may be able to write an EnvironmentFile=. */
static int read_request(const json_t *unit, Container *container, Error *error)
{
	_cleanup_(freep) char *text = strdup(unit_own_variable(unit, UNIT_REQUEST_VARIABLE) ?: "");
	_cleanup_(arguments_clear) Arguments arguments = {};
	char *argv[REQUEST_WORDS_MAX + 1] = { "manage" }, *state = NULL;
	const char *mode;
	int count = 1;

	if (!text)
		return -ENOMEM;
	while (count < REQUEST_WORDS_MAX &&
	       (argv[count] = strtok_r(count == 1 ? text : NULL, " ", &state)))
		count++;
	if (arguments_parse(&command_manage, count, argv, &arguments, error) != 0)
		return -EINVAL;
	container->request = arguments.request;
	request_find_device(&container->request);
	mode = arguments_get(&arguments, "follow") ?: "auto";
	container->follow = strcasecmp(mode, "none") == 0 ? WISH_NO : WISH_YES;
	container->follow_mode = strcasecmp(mode, "all") == 0 ? "all" : "auto";
	return 0;
}

/* The service may not have seen yet that the last run has ended. */
static void release_former_lease(const char *name)
{
	_cleanup_(json_decrefp) json_t *leases = NULL;

	if (container_leases(&leases, NULL) >= 0 && json_get(leases, name))
		(void)container_lease_release(json_get_string(json_get(leases, name), "lease"),
					      NULL);
}

static int policy_mode(const json_t *placement)
{
	return json_has_text(placement, "mem_policy", "bind")         ? MPOL_BIND
	       : json_has_text(placement, "mem_policy", "interleave") ? MPOL_INTERLEAVE
	       : json_has_text(placement, "mem_policy", "preferred")  ? MPOL_PREFERRED
								      : MPOL_DEFAULT;
}

static int add_own_variables(const Sandbox *sandbox, const Adjustment *adjustment,
			     Variables *variables)
{
	char mode[16];
	int r;

	if (!adjustment->placement)
		return 0;
	snprintf(mode, sizeof(mode), "%d",
		 sandbox->sets_policy ? policy_mode(adjustment->placement) : MPOL_DEFAULT);
	/* With the workers' lists, the library would set masks too. */
	r = sandbox->sets_mask ? variable_set(variables, UNIT_PLACE_VARIABLE, mode)
			       : variable_set(variables, "NUMAPIN_WORKER_CPUS", NULL);
	return r < 0 || !sandbox->hindered[0]
		       ? r
		       : variable_set(variables, UNIT_HINDERED_VARIABLE, sandbox->hindered);
}

static int reserve(Systemd *systemd, const json_t *unit, const VariablesPath *path,
		   Adjustment *adjustment, Error *error)
{
	const char *name = json_get_string(unit, "Id");
	_cleanup_(container_clear)
		Container container = { name, .sees_host = true, .ends_with_caller = true,
					.ttl = START_TIME };
	_cleanup_(json_decrefp) json_t *before = NULL;
	Sandbox sandbox = unit_sandbox(systemd, unit);
	_cleanup_(freep) char *text = NULL;
	int r = read_request(unit, &container, error);

	if (r >= 0)
		r = unit_describe(systemd, unit, path->pattern, &container, error);
	if (r < 0)
		return r;
	snprintf(container.name, sizeof(container.name), "%s", name);
	if (!sandbox.loads_library)
		container.follow = WISH_NO;
	container.starts_pinned = sandbox.sets_mask && container.follow == WISH_YES;
	before = json_copy(container.variables);
	release_former_lease(name);
	r = container_place(&container, adjustment, error);
	/* A user may not be allowed so long a reservation. */
	if (r == -EDQUOT) {
		container.ttl = 0;
		*error = (Error){};
		r = container_place(&container, adjustment, error);
	}
	if (r < 0 || !adjustment->lease)
		return r;
	if (sandbox.hindered[0])
		warning("%s: %s", name, sandbox.hindered);
	r = add_own_variables(&sandbox, adjustment, container.variables);
	text = r < 0 ? NULL : variables_file_format(before, container.variables);
	return text ? exchange_write_text(path->file, text, error) : -ENOMEM;
}

static pid_t pid_property(Systemd *systemd, const char *name, const char *property)
{
	_cleanup_(json_decrefp) json_t *pid = systemd_property(systemd, name, "Service", property);

	return (pid_t)json_integer_value(pid);
}

/* With Type=forking, the process of ExecStart= is not the main one. */
static pid_t started_process(Systemd *systemd, const char *name)
{
	_cleanup_(json_decrefp) json_t *state = systemd_property(systemd, name, "Unit", "SubState");
	pid_t pid = pid_property(systemd, name, "MainPID");

	return pid || !streq(json_string_value(state) ?: "", "start")
		       ? pid
		       : pid_property(systemd, name, "ControlPID");
}

static int hand_over(Systemd *systemd, const char *name, const char *lease, Error *error)
{
	for (uint64_t pause = POLL_MIN;; pause = MIN(pause + pause / 8, POLL_MAX)) {
		bool is_starting = systemd_has_job(systemd, name);
		pid_t pid = started_process(systemd, name);
		int r = pid ? container_lease_start(lease, pid, error) : -ESRCH;

		if (r != -ESRCH)
			return r;
		*error = (Error){};
		if (!is_starting)
			return 0;
		usleep(pause);
	}
}

void unit_place(Systemd *systemd, const char *name)
{
	_cleanup_(adjustment_clear) Adjustment adjustment = {};
	_cleanup_(json_decrefp) json_t *unit = NULL;
	VariablesPath path = variables_path(name);
	Error error = {};
	int r;

	(void)unlink(path.file);
	r = systemd_properties(systemd, name, &unit, &error);
	/* "systemctl start" on a running unit starts this helper again: reserve nothing then. */
	if (r >= 0 && !json_get_integer(unit, "MainPID") &&
	    !json_has_text(unit, "ActiveState", "active"))
		r = reserve(systemd, unit, &path, &adjustment, &error);
	(void)sd_notify(false, "READY=1");
	if (r >= 0 && adjustment.lease)
		r = hand_over(systemd, name, adjustment.lease, &error);
	(void)unlink(path.file);
	if (r < 0)
		warning("%s runs without a lease: %s", name, error_message(&error, r));
}
