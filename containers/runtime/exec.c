#include <sys/mman.h>
#include <sys/wait.h>

#include "containers/runtime/bundle.h"
#include "containers/runtime/document.h"
#include "containers/runtime/verbs.h"
#include "lib/file.h"
#include "lib/proc.h"

#define FD_PATH_MAX 32

static char *path_of_fd(int fd, char path[static FD_PATH_MAX])
{
	snprintf(path, FD_PATH_MAX, "/proc/self/fd/%d", fd);
	return path;
}

/* Only the low-level runtime knows where a container's bundle is. */
static int ask_for_state(const RuntimeCall *call, json_t **ret_state)
{
	_cleanup_(closep) int output = memfd_create("state", MFD_CLOEXEC);
	pid_t child = output < 0 ? -1 : fork();
	char path[FD_PATH_MAX];

	if (child == 0) {
		char **verb = call->argv + call->verb_index;

		verb[0] = "state";
		verb[1] = (char *)call->id;
		verb[2] = NULL;
		if (dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
			(void)runtime_call_exec(call, call->argv, NULL);
		_exit(EXIT_FAILURE);
	}
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)) < 0)
		return -errno;
	return document_read(path_of_fd(output, path), ret_state, NULL);
}

/* The edited copy is a file in memory, which the runtime inherits. */
static void replace_process(const RuntimeCall *call, const json_t *config)
{
	_cleanup_(json_decrefp) json_t *process = NULL;
	_cleanup_(freep) char *text = NULL;
	char **word = call->argv + call->process_index, path[FD_PATH_MAX];
	static char replaced[sizeof("--process=") + FD_PATH_MAX];
	_cleanup_(closep) int fd = -1;

	if (document_read(call->process, &process, NULL) < 0 ||
	    bundle_edit_process(config, process) < 0)
		return;
	text = document_to_text(process);
	fd = memfd_create("process", 0);
	if (!text || fd < 0 || file_write_all(fd, text, strlen(text)) < 0)
		return;
	snprintf(replaced, sizeof(replaced), "%s%s",
		 *word == call->process ? "" : "--process=", path_of_fd(TAKE_FD(fd), path));
	*word = replaced;
}

void prepare_exec(const RuntimeCall *call)
{
	_cleanup_(json_decrefp) json_t *state = NULL, *config = NULL;
	char path[PATH_MAX];
	IdSet cpus;

	if (ask_for_state(call, &state) < 0)
		return;
	snprintf(path, sizeof(path), "%s/config.json", json_get_string(state, "bundle"));
	if (document_read(path, &config, NULL) < 0)
		return;
	/* Without a file, the runtime takes the bundle's own variables. */
	if (call->process)
		replace_process(call, config);
	/* Where the kernel or the runtime drops this mask, the service sets it within a second. */
	if (bundle_lease(config)[0] &&
	    affinity_get((pid_t)json_get_integer(state, "pid"), &cpus) >= 0)
		(void)affinity_set(0, &cpus);
}
