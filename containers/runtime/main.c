/* numapin-runtime: an OCI runtime that places a container, and leaves the rest to runc or crun. */
#include "client/output/output.h"
#include "containers/lease.h"
#include "containers/runtime/verbs.h"

static void print_usage(void)
{
	puts("Usage: numapin-runtime [--oci-runtime PROGRAM] ARGUMENT...\n"
	     "Place a container on cores of its own, and run runc or crun with the arguments.\n\n"
	     "  docker run --runtime numapin -e NUMAPIN_REQUEST='--cores 8' IMAGE\n"
	     "  podman --runtime " BINDIR "/numapin-runtime run IMAGE\n\n"
	     "See numapin-runtime(1).");
}

/* A hook gets the container's state on its standard input. */
static int start(const char *lease, Error *error)
{
	_cleanup_(json_decrefp) json_t *state = json_loadf(stdin, JSON_ALLOW_NUL, NULL);
	pid_t pid = (pid_t)json_get_integer(state, "pid");
	int r = container_lease_start(lease, pid, error);

	/* A restart of the service drops a call, and keeps the reservation. */
	return r == -ECONNRESET ? container_lease_start(lease, pid, error) : r;
}

/* Only a refusal fails a start. Nothing fails a removal, since the lease ends by itself too. */
static int run_hook(const RuntimeCall *call)
{
	bool starts = streq(call->verb, VERB_START);
	Error error = {};
	int r = starts ? start(call->id, &error) : container_lease_release(call->id, &error);

	if (r < 0)
		print_failure(&error, r);
	return starts && service_refused(r) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	RuntimeCall call = runtime_call_parse(argv);
	const char *verb = call.verb && call.id && !call.asks_for_help ? call.verb : "";
	Error error = {};
	int r = 0;

	if (!call.verb && (call.asks_for_help || argc == 1)) {
		print_usage();
		return EXIT_SUCCESS;
	}
	if (streq(verb, VERB_START) || streq(verb, VERB_RELEASE))
		return run_hook(&call);
	if (streq(verb, "create") || streq(verb, "run"))
		r = prepare_create(&call, &error);
	if (streq(verb, "exec"))
		prepare_exec(&call);
	if (r >= 0)
		r = runtime_call_exec(&call, call.argv, &error);
	runtime_call_report(&call, &error, r);
	return EXIT_FAILURE;
}
