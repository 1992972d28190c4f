/* numapin-nri: a plugin for containerd that sets thread counts, and leases cores to pods. */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "client/calls/client.h"
#include "client/cli/command.h"
#include "client/output/output.h"
#include "containers/nri/plugin.h"
#include "lib/clock.h"
#include "lib/file.h"

#define NRI_SOCKET "/var/run/nri/nri.sock"
/* containerd waits 2 s. Its call may meet one of ours that hangs, and then make one hang itself. */
#define SERVICE_TIMEOUT "800ms"
#define RECONNECT_PAUSE (100 * USEC_PER_MSEC)
#define RETRY_PAUSE USEC_PER_SEC

static const char usage[] =
	"Usage: numapin-nri [--socket PATH]\n"
	"Set the thread counts of containerd's pods, and lease cores to those that ask.\n\n"
	"  --socket PATH   containerd's socket for NRI (" NRI_SOCKET ")";

static int send_output(Plugin *plugin, int fd)
{
	int r = file_write_all(fd, plugin->output.data, plugin->output.size);

	varlink_buffer_clear(&plugin->output);
	return r;
}

static int read_and_answer(Plugin *plugin, int fd)
{
	bool was_synchronized = plugin->synchronized;
	char bytes[65536];
	ssize_t size = TEMP_FAILURE_RETRY(read(fd, bytes, sizeof(bytes)));
	int r;

	if (size <= 0)
		return error_set(&plugin->error, -ECONNRESET, "it has closed the connection");
	r = plugin_receive(plugin, bytes, size);
	if (r >= 0)
		r = send_output(plugin, fd);
	if (r >= 0 && plugin->synchronized && !was_synchronized)
		note("connected to containerd");
	return r;
}

/* An idle connection to numapind, whose end tells of a restart. Returns -1 where there is none. */
static int watch_service(Client *watch, Running *running)
{
	if (!json_object_size(running->containers))
		client_close(watch);
	else if (!running->behind && client_connect(watch, NULL) < 0)
		running_doubt(running);
	return watch->connected ? watch->fd : -1;
}

static int serve(Plugin *plugin, int fd)
{
	_cleanup_(client_close) Client watch = { CLIENT_SERVICE };
	Running *running = &plugin->running;
	uint64_t retry_at = 0;
	int r = plugin_register(plugin);

	if (r >= 0)
		r = send_output(plugin, fd);
	while (r >= 0) {
		struct pollfd fds[] = { { fd, POLLIN },
					{ watch_service(&watch, running), POLLIN } };
		uint64_t wait = retry_at - MIN(retry_at, now_usec());
		bool catches_up = running->behind && plugin->synchronized;

		if (TEMP_FAILURE_RETRY(poll(fds, ELEMENTSOF(fds),
					    catches_up ? (int)howmany(wait, USEC_PER_MSEC) : -1)) <
		    0)
			return -errno;
		if (fds[0].revents) {
			r = read_and_answer(plugin, fd);
		} else if (fds[1].revents) {
			client_close(&watch);
			running_doubt(running);
			retry_at = now_usec() + RECONNECT_PAUSE;
		} else {
			running_catch_up(running);
			retry_at = running->unanswered ? now_usec() + RETRY_PAUSE : 0;
		}
	}
	return r;
}

static int connect_and_serve(Plugin *plugin, const struct sockaddr_un *address)
{
	_cleanup_(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0)
		return -errno;
	return serve(plugin, fd);
}

static int read_options(char **argv, const char **ret_path)
{
	if (!argv[1])
		return 1;
	if (startswith(argv[1], "--socket=") && !argv[2])
		*ret_path = startswith(argv[1], "--socket=");
	else if (streq(argv[1], "--socket") && argv[2] && !argv[3])
		*ret_path = argv[2];
	else if (streq(argv[1], "--version"))
		return puts(PACKAGE_STRING) < 0 ? -EIO : 0;
	else if (streq(argv[1], "--help"))
		return puts(usage) < 0 ? -EIO : 0;
	else
		return -EINVAL;
	return 1;
}

int main(int argc, char **argv)
{
	const char *path = NRI_SOCKET;
	struct sockaddr_un address;
	Error error = { "numapin-nri takes only --socket PATH; see numapin-nri --help" };
	int r = read_options(argv, &path);

	if (r == 0)
		return EXIT_SUCCESS;
	if (r < 0 || socket_address(path, &address, &error) < 0) {
		print_failure(&error, r);
		return EXIT_USAGE;
	}
	(void)signal(SIGPIPE, SIG_IGN);
	(void)setenv("NUMAPIN_TIMEOUT", SERVICE_TIMEOUT, true);
	for (bool is_reported = false;; usleep(RECONNECT_PAUSE)) {
		_cleanup_(plugin_clear) Plugin plugin = {};

		r = connect_and_serve(&plugin, &address);
		if (plugin.synchronized || !is_reported)
			warning("waiting for containerd on %s: %s%s", path,
				error_message(&plugin.error, r),
				r == -ENOENT ? "; is it 1.7 or later, with NRI enabled?" : "");
		is_reported = true;
	}
}
