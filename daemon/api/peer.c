#include "daemon/api/peer.h"

#include <sys/socket.h>

#include "daemon/process/rights.h"
#include "lib/clock.h"

static int read_groups(int fd, Peer *peer)
{
	socklen_t size = 0;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0 || errno != ERANGE)
		return 0;
	peer->groups = malloc(size);
	if (!peer->groups)
		return -ENOMEM;
	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, peer->groups, &size) == 0)
		peer->group_count = size / sizeof(gid_t);
	return 0;
}

int peer_read(int fd, Peer *ret_peer)
{
	struct ucred credentials;
	socklen_t size = sizeof(credentials);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
		return -errno;
	*ret_peer = (Peer){
		.pid = credentials.pid,
		.uid = credentials.uid,
		.gid = credentials.gid,
		.connected_at = clock_usec(CLOCK_BOOTTIME) / usec_per_tick(),
	};
	return read_groups(fd, ret_peer);
}

void peer_clear(Peer *peer)
{
	free(peer->groups);
	*peer = (Peer){};
}

static bool peer_in_group(const Peer *peer, gid_t gid)
{
	for (size_t i = 0; i < peer->group_count; i++)
		if (peer->groups[i] == gid)
			return true;
	return peer->gid == gid;
}

bool peer_is_admin(const Peer *peer, const Config *config)
{
	return peer->uid == 0 || peer->uid == geteuid() ||
	       (config->admin_gid != GID_NONE && peer_in_group(peer, config->admin_gid));
}

bool peer_may_join(const Peer *peer, const PoolConfig *pool)
{
	ARRAY_FOREACH(user, pool->resolved, pool->resolved_count)
		if (user->group ? peer_in_group(peer, user->id) : peer->uid == user->id)
			return true;
	return peer->admin;
}

/* A service that cannot look, as without a free descriptor, must not say that a process is gone. */
static int explain_failure(pid_t pid, int code, Error *error)
{
	if (proc_hides(pid)) {
		error_format(error,
			     "/proc hides process %d from numapind: it is mounted with hidepid",
			     pid);
		error_hint(error, "add numapind's user to the group that the mount's gid= names");
		return -EPERM;
	}
	if (code == -ESRCH)
		return error_set(error, code, "there is no process %d", pid);
	if (code == -EPERM || code == -EACCES)
		return error_set(error, -EPERM, "process %d is another user's", pid);
	return error_set(error, code, "the service cannot read process %d: %s", pid,
			 strerror(-code));
}

int peer_process(const Peer *peer, ProcStat *ret_stat, Error *error)
{
	ProcStat stat;
	int r;

	if (peer->pid <= 0) {
		error_format(error, "the service cannot see the caller's pid namespace");
		error_hint(error, "run the service outside the caller's container, or inside it");
		return -ESRCH;
	}
	if (proc_check(error) < 0)
		return -ESRCH;
	r = proc_stat_read(peer->pid, 0, &stat);
	if (r < 0 && proc_hides(peer->pid))
		return explain_failure(peer->pid, r, error);
	/* A connection can outlive the process that made it, whose pid is then reused. */
	if (r == -ESRCH ||
	    (r >= 0 && (proc_stat_is_dead(&stat) || stat.start_time > peer->connected_at)))
		return error_set(error, -ESRCH, "the process that connected has exited");
	if (r >= 0 && process_owner(peer->pid) != peer->uid)
		r = uid_check_move(peer->uid, peer->pid);
	if (r == -EPERM)
		return error_set(error, r, "the process that connected is now another user's");
	if (r < 0)
		return explain_failure(peer->pid, r, error);
	*ret_stat = stat;
	return 0;
}

int peer_other_process(const Peer *peer, pid_t pid, ProcStat *ret_stat, Error *error)
{
	char text[128];
	ProcStat stat;
	int r;

	if (proc_check(error) < 0)
		return -ESRCH;
	/* The line has one number for each namespace, from the service's inwards. */
	if (proc_status_field(peer->pid, "NSpid", text, sizeof(text)) >= 0 && strchr(text, '\t'))
		return error_set(
			error, -ESRCH,
			"the caller's process ids are of another namespace than the service's");
	r = proc_stat_read(pid, 0, &stat);
	if (r >= 0)
		r = proc_status_field(pid, "Tgid", text, sizeof(text));
	if (r < 0)
		return explain_failure(pid, r, error);
	if (strtol(text, NULL, 10) != pid)
		return error_set(error, -ESRCH,
				 "there is no process %d: that is a thread of process %s", pid,
				 text);
	if (proc_stat_is_dead(&stat))
		return error_set(error, -ESRCH, "process %d has exited, and is a zombie", pid);
	if (stat.kernel_thread)
		return error_set(error, -EPERM, "process %d is a kernel thread", pid);
	r = uid_check_move(peer->uid, pid);
	if (r < 0)
		return explain_failure(pid, r, error);
	*ret_stat = stat;
	return 0;
}
