#include "client/tune/reaper.h"

#include <signal.h>
#include <sys/wait.h>

#include "client/output.h"
#include "lib/clock.h"
#include "lib/proc.h"

#define GRACE (2 * USEC_PER_SEC)
#define GIVE_UP (60 * USEC_PER_SEC)
#define PAUSE (5 * USEC_PER_MSEC)

static bool has_children(void)
{
	pid_t pid;

	while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
		continue;
	return pid == 0;
}

static void signal_descendants(int number)
{
	_cleanup_(pid_list_clear) PidList list = {};

	if (pid_list_add(&list, getpid()) >= 0)
		(void)proc_add_descendants(&list);
	for (size_t i = 1; i < list.count; i++)
		(void)kill(list.pids[i], number);
}

void reap_descendants(void)
{
	uint64_t start = now_usec();

	if (has_children())
		signal_descendants(SIGTERM);
	while (has_children()) {
		if (now_usec() - start > GIVE_UP) {
			warning("a process of the trial cannot be killed, and may disturb the "
				"next");
			return;
		}
		if (now_usec() - start > GRACE)
			signal_descendants(SIGKILL);
		usleep(PAUSE);
	}
}
