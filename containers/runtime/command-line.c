#include "containers/runtime/command-line.h"

#include "client/output/output.h"
#include "containers/container.h"
#include "lib/file.h"
#include "lib/page.h"

#define OWN_OPTION "oci-runtime"

/* The options of both runtimes that take a value, before a verb and of create, run and exec. */
#define WITH_VALUE                                                                                 \
	OWN_OPTION                                                                                 \
	" root log log-format log-level criu rootless cgroup-manager "                             \
	"bundle b config f console-socket pidfd-socket pid-file preserve-fds "                     \
	"process p cwd env e user u additional-gids g process-label apparmor cap c cgroup"

static void take_option(RuntimeCall *call, const char *name, const char *value, size_t index)
{
	if (streq(name, "log"))
		call->log = value;
	else if (streq(name, "log-format"))
		call->log_format = value;
	else if (list_has_word("bundle b", name))
		call->bundle = value;
	else if (list_has_word("config f", name))
		call->config = value;
	else if (list_has_word("help h", name))
		call->asks_for_help = true;
	if (list_has_word("process p", name)) {
		call->process = value;
		call->process_index = index;
	}
}

RuntimeCall runtime_call_parse(char **argv)
{
	RuntimeCall call = { argv };
	size_t kept = 1;

	for (char **word = argv + 1; *word; word++) {
		const char *name = *word + strspn(*word, "-"), *value = strchr(name, '=');
		bool is_command = call.id && streq(call.verb, "exec");
		size_t first = kept;
		char option[32];

		argv[kept++] = *word;
		if (is_command)
			continue;
		if (name == *word) {
			call.verb_index = call.verb ? call.verb_index : first;
			call.id = call.id ?: call.verb ? name : NULL;
			call.verb = call.verb ?: name;
			continue;
		}
		snprintf(option, sizeof(option), "%.*s", (int)strcspn(name, "="), name);
		if (value)
			value++;
		else if (word[1] && list_has_word(WITH_VALUE, option))
			value = argv[kept++] = *++word;
		take_option(&call, option, value, kept - 1);
		if (streq(option, OWN_OPTION)) {
			call.runtime = value;
			kept = first;
		}
	}
	argv[kept] = NULL;
	return call;
}

int runtime_call_exec(const RuntimeCall *call, char **argv, Error *error)
{
	/* An engine may call with no PATH, or with one that lacks the folders for root. */
	static char *const known[] = { "runc", "/usr/local/sbin/runc", "/usr/sbin/runc", "crun" };

	if (call->runtime) {
		argv[0] = (char *)call->runtime;
		execvp(argv[0], argv);
		return error_set(error, -errno, "cannot run %s: %m", argv[0]);
	}
	ARRAY_FOREACH(name, known, ELEMENTSOF(known)) {
		argv[0] = *name;
		execvp(argv[0], argv);
		if (errno != ENOENT)
			return error_set(error, -errno, "cannot run %s: %m", argv[0]);
	}
	error_format(error, "found neither runc nor crun");
	error_hint(error, "install one, or name it with --" OWN_OPTION);
	return -ENOENT;
}

static int write_log(const RuntimeCall *call, const Error *error, int code)
{
	_cleanup_(freep) char *text = container_refusal_text(error, code);
	_cleanup_(json_decrefp) json_t *entry =
		json_pack("{s:s,s:s}", "level", "error", "msg", text);
	_cleanup_(closep) int fd = open(call->log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);

	if (fd < 0 || json_dumpfd(entry, fd, JSON_COMPACT) < 0)
		return -EIO;
	return file_write_all(fd, "\n", 1);
}

void runtime_call_report(const RuntimeCall *call, const Error *error, int code)
{
	if (!call->log || !streq(call->log_format ?: "", "json") ||
	    write_log(call, error, code) < 0)
		print_failure(error, code);
}
