/* Writes, lists and removes the drop-ins of managed units. */
#include <glob.h>

#include "client/calls/exchange.h"
#include "client/output/output.h"
#include "client/output/table.h"
#include "containers/unit/settings.h"
#include "containers/unit/verbs.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/text.h"
#include "lib/unit.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define REQUEST_LINE "Environment=\"" UNIT_REQUEST_VARIABLE "="
#define DROP_IN_MAX 4096
#define JOB_POLL (50 * USEC_PER_MSEC)

#define DROP_IN_FORMAT                                                                             \
	"# Written by \"numapin manage\". \"numapin unmanage\" removes it.\n"                      \
	"[Unit]\n"                                                                                 \
	"Wants=numapin-unit@%%n.service\n"                                                         \
	"After=numapin-unit@%%n.service\n"                                                         \
	"\n"                                                                                       \
	"[Service]\n"                                                                              \
	"EnvironmentFile=-%%t/" VARIABLES_FOLDER "/%%n\n" REQUEST_LINE "%s\"\n"

typedef struct ManagedUnit {
	char name[UNIT_NAME_MAX];
	char folder[PATH_MAX], drop_in[PATH_MAX + sizeof(UNIT_DROP_IN)];
} ManagedUnit;

static void find_drop_in(const Systemd *systemd, ManagedUnit *managed)
{
	const char *config = getenv_nonempty("XDG_CONFIG_HOME");

	if (systemd->user)
		snprintf(managed->folder, PATH_MAX, "%s%s/systemd/user/%s.d",
			 config ?: getenv("HOME") ?: "", config ? "" : "/.config", managed->name);
	else
		snprintf(managed->folder, PATH_MAX, "/etc/systemd/system/%s.d", managed->name);
	snprintf(managed->drop_in, sizeof(managed->drop_in), "%s/" UNIT_DROP_IN, managed->folder);
}

static bool is_template(const char *name)
{
	return streq(strchrnul(name, '@'), "@" UNIT_SUFFIX);
}

static int read_name(const char *word, ManagedUnit *managed, Error *error)
{
	const char *suffix = strrchr(word, '.') ?: "";

	if (!word[0] || word[0] == '.' || word[strspn(word, ALPHANUMERIC ":-_.\\@")])
		return error_set(error, -EINVAL,
				 "\"%.100s\" is no unit's name: systemd-escape(1) makes one", word);
	snprintf(managed->name, sizeof(managed->name), "%s%s", word,
		 streq(suffix, UNIT_SUFFIX) ? "" : UNIT_SUFFIX);
	if (strlen(managed->name) > UNIT_ID_MAX)
		return error_set(error, -EINVAL, "a managed unit's name has %d bytes at most",
				 UNIT_ID_MAX);
	return 0;
}

/* Reads its properties, and replaces an alias by its name. A template is read as an instance. */
static int find_unit(Systemd *systemd, ManagedUnit *managed, json_t **ret_unit, Error *error)
{
	bool has_instances = is_template(managed->name);
	char instance[UNIT_NAME_MAX + 16];
	int r;

	snprintf(instance, sizeof(instance), "%.*s@any" UNIT_SUFFIX,
		 (int)strcspn(managed->name, "@"), managed->name);
	r = systemd_properties(systemd, has_instances ? instance : managed->name, ret_unit, error);
	if (r >= 0 && !has_instances)
		snprintf(managed->name, sizeof(managed->name), "%s",
			 json_get_string(*ret_unit, "Id"));
	find_drop_in(systemd, managed);
	return r;
}

static int check_unit(const Systemd *systemd, const char *name, const json_t *unit, Error *error)
{
	const char *program =
		basename(json_string_value(json_array_get(unit_command(unit), 0)) ?: "");

	if (json_has_text(unit, "LoadState", "not-found")) {
		error_format(error, "systemd has no service %s", name);
		error_hint(error, systemd->user ? "for a system service, leave out --user"
						: "for a service of your own, add --user");
		return -ENOENT;
	}
	if (!json_has_text(unit, "LoadState", "loaded"))
		return error_set(error, -ENOENT, "systemd cannot load %s: its state is %s", name,
				 json_get_string(unit, "LoadState"));
	if (startswith(program, "numapin"))
		return error_set(error, -EEXIST, "%s runs %s already", name, program);
	if (!json_get_boolean(unit, "DefaultDependencies"))
		return error_set(
			error, -EOPNOTSUPP,
			"%s has DefaultDependencies=no, so it may start before numapin can", name);
	return 0;
}

/* The options that stay in force. None needs quoting in a unit file. */
static int request_text(const Arguments *arguments, char *const *words,
			char text[static REQUEST_TEXT_MAX], Error *error)
{
	static const char *const passing[] = { "--user", "--now", "--dry-run", "--json", "--" };

	for (; *words; words++) {
		bool is_transient = *words == arguments->words[0];

		ARRAY_FOREACH(option, passing, ELEMENTSOF(passing))
			is_transient |= streq(*words, *option);
		if (is_transient)
			continue;
		if (!**words || (*words)[strspn(*words, ALPHANUMERIC "-_.,:=+")])
			return error_set(error, -EINVAL, "a unit's request cannot hold \"%.64s\"",
					 *words);
		text_append(text, REQUEST_TEXT_MAX, "%s%s", text[0] ? " " : "", *words);
	}
	return strlen(text) + 1 < REQUEST_TEXT_MAX
		       ? request_check(&arguments->request, error)
		       : error_set(error, -EINVAL, "the request is too long");
}

static int restart(Systemd *systemd, const char *name, Error *error)
{
	_cleanup_(json_decrefp) json_t *state = NULL;
	int r = systemd_call(systemd, NULL, error, "TryRestartUnit", "ss", name, "replace");

	if (r < 0)
		return r;
	while (systemd_has_job(systemd, name))
		usleep(JOB_POLL);
	state = systemd_property(systemd, name, "Unit", "ActiveState");
	if (!streq(json_string_value(state) ?: "", "active"))
		return error_set(error, -EIO, "%s has not come up again: see systemctl status",
				 name);
	printf("restarted %s\n", name);
	return 0;
}

static int apply(Systemd *systemd, const char *name, bool now, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	char pattern[UNIT_NAME_MAX + 16];
	const json_t *running;
	size_t i;
	int r = systemd_call(systemd, NULL, error, "Reload", "");

	snprintf(pattern, sizeof(pattern), "%.*s@*" UNIT_SUFFIX, (int)strcspn(name, "@"), name);
	if (r >= 0)
		r = systemd_call(systemd, &reply, error, "ListUnitsByPatterns", "asas", 1, "active",
				 1, is_template(name) ? pattern : name);
	json_array_foreach(json_array_get(reply, 0), i, running) {
		const char *id = json_string_value(json_array_get(running, 0)) ?: "";

		if (now && r >= 0) {
			r = restart(systemd, id, error);
		} else if (!now) {
			printf("it takes effect with a restart: %s restart ",
			       systemd->user ? "systemctl --user" : "sudo systemctl");
			text_print_shell(stdout, id);
			putchar('\n');
		}
	}
	if (r >= 0 && i == 0)
		puts("it takes effect at the next start");
	return r;
}

static int check_rights(const Systemd *systemd, Error *error)
{
	if (systemd->user || geteuid() == 0)
		return 0;
	error_format(error, "only root may change a system service");
	error_hint(error, "use sudo, or --user for a service of your own");
	return -EPERM;
}

static void say_path(const char *verb, const char *path)
{
	printf("%s ", verb);
	text_print(stdout, path);
	putchar('\n');
}

int unit_manage(Systemd *systemd, const Arguments *arguments, char *const *words, Error *error)
{
	char request[REQUEST_TEXT_MAX] = "", text[DROP_IN_MAX];
	_cleanup_(json_decrefp) json_t *unit = NULL;
	ManagedUnit managed = {};
	Sandbox sandbox;
	int r = read_name(arguments->words[0], &managed, error);

	if (r >= 0)
		r = arguments_choice(arguments, "follow", error);
	if (r >= 0)
		r = request_text(arguments, words, request, error);
	if (r >= 0)
		r = find_unit(systemd, &managed, &unit, error);
	if (r >= 0)
		r = check_unit(systemd, managed.name, unit, error);
	if (r < 0)
		return r;
	sandbox = unit_sandbox(systemd, unit);
	if (sandbox.hindered[0])
		warning("%s: %s", managed.name, sandbox.hindered);
	snprintf(text, sizeof(text), DROP_IN_FORMAT, request);
	if (arguments_get(arguments, "dry-run")) {
		say_path("#", managed.drop_in);
		fputs(text, stdout);
		return 0;
	}
	if (check_rights(systemd, error) < 0)
		return -EPERM;
	umask(022);
	r = directory_create(managed.folder, 0755);
	if (r < 0)
		return error_set(error, -EIO, "cannot create %s: %s", managed.folder, strerror(-r));
	r = exchange_write_text(managed.drop_in, text, error);
	if (r < 0)
		return r;
	say_path("wrote", managed.drop_in);
	return apply(systemd, managed.name, arguments_get(arguments, "now"), error);
}

int unit_unmanage(Systemd *systemd, const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *unit = NULL;
	ManagedUnit managed = {};
	int r = read_name(arguments->words[0], &managed, error);

	if (r >= 0)
		r = check_rights(systemd, error);
	if (r >= 0)
		r = find_unit(systemd, &managed, &unit, error);
	if (r < 0)
		return r;
	if (unlink(managed.drop_in) < 0) {
		if (errno != ENOENT)
			return error_set(error, -EIO, "cannot remove %s: %m", managed.drop_in);
		error_format(error, "%s is not managed", managed.name);
		error_hint(error, "numapin manage lists those that are");
		return -ENOENT;
	}
	(void)rmdir(managed.folder);
	say_path("removed", managed.drop_in);
	return apply(systemd, managed.name, arguments_get(arguments, "now"), error);
}

static json_t *describe_drop_in(char *path)
{
	_cleanup_(freep) char *text = NULL;
	char *request;

	(void)file_read(AT_FDCWD, path, DROP_IN_MAX, &text, NULL);
	request = text ? strstr(text, REQUEST_LINE) : NULL;
	if (request) {
		request += strlen(REQUEST_LINE);
		request[strcspn(request, "\"\n")] = '\0';
	}
	path[strlen(path) - strlen(".d/" UNIT_DROP_IN)] = '\0';
	return json_pack("{s:o,s:o}", "unit", json_text(basename(path)), "request",
			 json_text(request ?: ""));
}

void unit_list(const Systemd *systemd, bool as_json)
{
	_cleanup_(json_decrefp) json_t *list = json_pack("{s:[]}", "units");
	_cleanup_(table_clear) Table table = { "UNIT\tREQUEST" };
	_cleanup_(globfree) glob_t found = {};
	ManagedUnit any = { "*" UNIT_SUFFIX };

	find_drop_in(systemd, &any);
	(void)glob(any.drop_in, 0, NULL, &found);
	ARRAY_FOREACH(path, found.gl_pathv, found.gl_pathc) {
		json_t *item = describe_drop_in(*path);

		table_add(&table, "%s", json_get_string(item, "unit"));
		table_add(&table, "%s", json_get_string(item, "request"));
		json_array_append_new(json_get(list, "units"), item);
	}
	if (as_json)
		print_json(list);
	else if (found.gl_pathc)
		table_print(&table);
	else
		note("no unit is managed: numapin doctor names those that do inference");
}
