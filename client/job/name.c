#include "client/job/name.h"

#include "client/job/profile.h"
#include "client/job/programs.h"
#include "lib/cgroup.h"
#include "lib/unit.h"

#define MODULE_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

#define INTERPRETERS                                                                               \
	LIST("python", "python[0-9]*", "pypy", "pypy[0-9]*", "sh", "bash", "dash", "zsh", "node",  \
	     "perl", "ruby", "julia", "Rscript")
#define APP_SERVERS LIST("gunicorn", "uvicorn", "hypercorn", "granian")
#define LAUNCHERS                                                                                  \
	LIST("torchrun", "torch.distributed.*", "mpirun*", "mpiexec*", "accelerate", "deepspeed",  \
	     "fastapi", "streamlit", "java", "taskset", "numactl", "chrt", "ionice")
#define SCRIPTS LIST("*.py", "*.sh", "*.js", "*.jl", "*.R", "*.rb", "*.pl", "*.jar")

static bool is_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool runs_others(const char *name)
{
	return !word_matches(name, SCRIPTS) &&
	       (word_matches(name, INTERPRETERS) || word_matches(name, APP_SERVERS) ||
		word_matches(name, LAUNCHERS) ||
		(isalpha((unsigned char)name[0]) && !startswith(name, "python") &&
		 !*skip_wrappers((char *const[]){ (char *)name, NULL })));
}

/* The length of MODULE in "MODULE:VARIABLE", if that module is in this folder; else 0. */
static int app_module_length(const char *word)
{
	int length = (int)strspn(word, MODULE_BYTES);
	char path[PATH_MAX];

	if (word[length] != ':' || !length || length + sizeof("/__init__.py") > sizeof(path))
		return 0;
	for (int i = 0; i < length; i++)
		path[i] = (char)(word[i] == '.' ? '/' : word[i]);
	strcpy(path + length, ".py");
	if (is_file(path))
		return length;
	strcpy(path + length, "/__init__.py");
	return is_file(path) ? length : 0;
}

static bool is_program(const char *word)
{
	char path[PATH_MAX];

	return command_find_program(word, path) == 0;
}

char *command_name(char *const *words, char name[static LEASE_NAME_MAX])
{
	const char *best = basename(*words);
	int length = 0;

	while (!length && runs_others(best) && *++words) {
		const char *word = *words;
		bool interprets = word_matches(best, INTERPRETERS);

		/* Code follows, as after "sh -ec". */
		if (interprets &&
		    word_matches(word, LIST("-[ce]", "-[a-zA-Z]c", "-[a-zA-Z][a-zA-Z]c", "-")))
			break;
		if (startswith(best, "python") && streq(word, "-m") && words[1] &&
		    !words[1][strspn(words[1], MODULE_BYTES)])
			best = *++words;
		else if (word[0] == '-' || strchr(word, '='))
			continue;
		else if (word_matches(best, APP_SERVERS))
			best = (length = app_module_length(word)) ? word : best;
		else if ((interprets || word_matches(word, SCRIPTS)) ? is_file(word)
								     : is_program(word))
			best = basename(word);
		else if (interprets && words[-1][0] != '-')
			break;
	}
	snprintf(name, LEASE_NAME_MAX, "%.*s", length ?: LEASE_NAME_MAX, best);
	return name;
}

bool own_unit_name(char name[static LEASE_NAME_MAX])
{
	char cgroup[PATH_MAX];
	const char *unit;

	if (count_in_variable("SYSTEMD_EXEC_PID") != (unsigned)getpid() ||
	    cgroup_name_of(0, cgroup) < 0)
		return false;
	unit = basename(cgroup);
	/* systemd-run makes such names up. */
	if (!streq(strrchr(unit, '.') ?: "", UNIT_SUFFIX) || startswith(unit, "run-"))
		return false;
	snprintf(name, LEASE_NAME_MAX, "%.*s", LEASE_NAME_MAX - 1, unit);
	return true;
}
