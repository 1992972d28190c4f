#include "daemon/api/listener.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "daemon/base/log.h"
#include "daemon/base/timer.h"
#include "lib/varlink.h"

#define ACCEPT_PAUSE (100 * USEC_PER_MSEC)

static int on_pause_over(sd_event_source *source, uint64_t usec, void *userdata)
{
	const Listener *listener = userdata;

	return sd_event_source_set_enabled(listener->source, SD_EVENT_ON);
}

static int on_connection(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	int accepted = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	Listener *listener = userdata;

	if (accepted >= 0) {
		(void)server_add_connection(listener->server, accepted);
	} else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
		/* The connection stays queued, and would wake the loop without end. */
		log_message(LOG_WARNING, "cannot accept a connection: %m");
		timer_wake_in(listener->pause, ACCEPT_PAUSE);
		(void)sd_event_source_set_enabled(source, SD_EVENT_OFF);
	}
	review_priorities(listener->server);
	return 0;
}

int listener_start(Listener *listener, int fd)
{
	sd_event *event = listener->server->event;
	int r;

	(void)fcntl(fd, F_SETFL, O_NONBLOCK);
	r = timer_new(event, 0, on_pause_over, listener, &listener->pause);
	if (r >= 0)
		r = sd_event_add_io(event, &listener->source, fd, EPOLLIN, on_connection, listener);
	if (r < 0) {
		close(fd);
		return r;
	}
	return sd_event_source_set_io_fd_own(listener->source, true);
}

void listener_stop(Listener *listener)
{
	sd_event_source_disable_unref(listener->source);
	sd_event_source_disable_unref(listener->pause);
}

static int remove_if_stale(const struct sockaddr_un *address, Error *error)
{
	_cleanup_(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status) < 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return error_set(error, -EEXIST, "%s exists and is not a socket", path);
	if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno != ECONNREFUSED)
		return error_set(error, -EADDRINUSE, "a service already listens on %s", path);
	(void)unlink(path);
	return 0;
}

int socket_bind(const char *path, Error *error)
{
	_cleanup_(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	mode_t mask;
	int r;

	r = socket_address(path, &address, error);
	if (r >= 0)
		r = remove_if_stale(&address, error);
	if (r < 0)
		return r;
	mask = umask(0111);
	r = fd < 0 ? -1 : bind(fd, (const struct sockaddr *)&address, sizeof(address));
	umask(mask);
	if (r < 0 || listen(fd, SOMAXCONN) < 0)
		return error_set(error, -errno, "cannot listen on %s: %m", path);
	return TAKE_FD(fd);
}
