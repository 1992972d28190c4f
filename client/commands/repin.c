/* numapin repin and unpin: the service moves the threads, and then this process the pages. */
#include "client/memory/migrate.h"
#include "client/memory/model.h"
#include "client/memory/pages.h"
#include "client/observe/members.h"
#include "client/observe/memory.h"
#include "client/output/output.h"
#include "client/output/placements.h"
#include "lib/text.h"

/* The start time makes sure that the service moves the process that is there now. */
static int name_target(const char *word, json_t **ret_parameters, Error *error)
{
	ProcStat stat = {};
	pid_t pid;
	int r;

	r = arguments_pid(word, &pid, error);
	if (r < 0)
		return r;
	(void)proc_stat_read(pid, 0, &stat);
	*ret_parameters =
		json_pack("{s:i,s:I}", "pid", pid, "start_time", (json_int_t)stat.start_time);
	return *ret_parameters ? 0 : -ENOMEM;
}

static int read_mode(const Arguments *arguments, MigrateMode *ret_mode, Error *error)
{
	bool none = arguments_get(arguments, "no-migrate");
	bool shared = arguments_get(arguments, "move-shared");

	if (none && shared)
		return error_set(error, -EINVAL, "give --no-migrate or --move-shared, not both");
	if (shared && host_has_several_nodes() && !may_move_shared_pages()) {
		error_format(error, "only root, or CAP_SYS_NICE, may move pages that others map");
		error_hint(error, "use sudo, or leave out --move-shared");
		return -EPERM;
	}
	*ret_mode = none ? MIGRATE_NONE : shared ? MIGRATE_SHARED_TOO : MIGRATE_OWN;
	return 0;
}

/* Naming any process of a leased job moves all of it, so all of it needs room. */
static json_t *measure_job(Client *client, pid_t pid)
{
	_cleanup_(json_decrefp) json_t *status = NULL;
	_cleanup_(pid_list_clear) PidList job = {};
	const json_t *lease;

	if (!host_has_several_nodes())
		return NULL;
	(void)client_call(client, "GetStatus", NULL, &status, NULL);
	lease = status_find_lease(status, pid);
	if (json_get(lease, "pids"))
		(void)status_list_members(lease, &job);
	else if (pid_list_add(&job, pid) >= 0)
		(void)proc_add_descendants(&job);
	return migrate_measure(&job);
}

static void add_request(Client *client, json_t *parameters, const Arguments *arguments,
			MigrateMode mode)
{
	pid_t pid = (pid_t)json_get_integer(parameters, "pid");

	json_object_set_new(parameters, "request", request_to_json(&arguments->request));
	json_object_set_new(parameters, "force", json_boolean(arguments_get(arguments, "force")));
	json_set_text(parameters, "lease", arguments_get(arguments, "lease"));
	if (mode != MIGRATE_NONE)
		json_object_set_new(parameters, "resident", measure_job(client, pid));
	model_add_preference(arguments->request.model, parameters);
}

static void warn_of_skipped(const json_t *reply)
{
	const json_t *pid;
	size_t i;

	json_array_foreach(json_get(reply, "skipped"), i, pid) {
		ProcStat stat = {};

		(void)proc_stat_read((pid_t)json_integer_value(pid), 0, &stat);
		warning("process %d (%s) is skipped: the job's owner may not move it",
			(int)json_integer_value(pid), stat.name);
	}
}

static void print_threads(const char *verb, const json_t *reply)
{
	int threads = (int)json_get_integer(reply, "thread_count");
	size_t processes = json_array_size(json_get(reply, "pids"));

	printf("%s %d thread%s of %zu process%s", verb, threads, plural(threads), processes,
	       processes == 1 ? "" : "es");
}

static void print_result(const Arguments *arguments, json_t *reply, const Migration *migration)
{
	json_int_t page = getpagesize();

	if (arguments_get(arguments, "json")) {
		json_object_set_new(
			reply, "pages",
			json_pack("{s:I,s:I,s:I,s:I}", "moved", (json_int_t)migration->moved / page,
				  "shared", (json_int_t)migration->shared / page, "left",
				  (json_int_t)migration->left / page, "page_size", page));
		print_json(reply);
		return;
	}
	placements_print(reply);
	print_threads("Pinned", reply);
	if (migration->moved || migration->shared || migration->left)
		printf(". Pages: %s moved, %s shared with other processes, %s left.\n",
		       SIZE_TEXT(migration->moved), SIZE_TEXT(migration->shared),
		       SIZE_TEXT(migration->left));
	else
		puts("; no page has to move.");
}

static int run_repin(const Arguments *arguments, Error *error)
{
	_cleanup_(client_close) Client client = {};
	_cleanup_(json_decrefp) json_t *parameters = NULL, *reply = NULL;
	const json_t *placement;
	Migration migration;
	MigrateMode mode = MIGRATE_OWN;
	int r;

	r = name_target(arguments->words[0], &parameters, error);
	if (r < 0)
		return r;
	r = read_mode(arguments, &mode, error);
	if (r < 0)
		return r;
	add_request(&client, parameters, arguments, mode);
	r = client_call(&client, "Repin", TAKE_PTR(parameters), &reply, error);
	if (r < 0)
		return r;
	print_notes(reply);
	warn_of_skipped(reply);

	placement = json_array_get(json_get(reply, "placements"), 0);
	migration = migrate_job(reply, mode);
	if (mode != MIGRATE_NONE)
		model_bring(arguments->request.model, placement);
	/* The job may have ended meanwhile, and its lease with it. */
	if (migration.moved)
		(void)client_call(&client, "CountMigration",
				  json_pack("{s:O,s:I}", "lease", json_get(placement, "lease"),
					    "bytes", (json_int_t)migration.moved),
				  NULL, NULL);
	print_result(arguments, reply, &migration);
	return EXIT_SUCCESS;
}

const Command command_repin = {
	.name = "repin",
	.operands = "PID",
	.summary = "move a running job, with its memory, to cores of its own",
	.options =
		(const Option[]){
			{ "lease", "ID", "take up a reservation" },
			{ "no-migrate", NULL, "leave the pages where they are" },
			{ "move-shared", NULL, "also move pages that other jobs map (needs root)" },
			{ "force", NULL, "even to fewer CPUs than it has busy threads" },
			{ OPTION_JSON },
			{},
		},
	.refused = "instances|mem-policy",
	.words_min = 1,
	.words_max = 1,
	.takes_request = true,
	.run = run_repin,
};

static int run_unpin(const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	json_t *parameters = NULL;
	int r = name_target(arguments->words[0], &parameters, error);

	if (r < 0)
		return r;
	r = call_once("Unpin", parameters, &reply, error);
	if (r < 0)
		return r;
	warn_of_skipped(reply);
	if (arguments_get(arguments, "json")) {
		print_json(reply);
		return EXIT_SUCCESS;
	}
	print_threads("Unpinned", reply);
	printf(", to CPUs %s, and ended lease %s.\n", json_get_string(reply, "cpus"),
	       json_get_string(reply, "lease"));
	return EXIT_SUCCESS;
}

const Command command_unpin = {
	.name = "unpin",
	.operands = "PID",
	.summary = "end a job's lease, and give it back the masks that it had",
	.options = (const Option[]){ { OPTION_JSON }, {} },
	.words_min = 1,
	.words_max = 1,
	.run = run_unpin,
};
