/* A job that is hard to keep in place. It prints "ready" once all that was asked for exists. */
#include <err.h>
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#include "lib/parse.h"
#include "lib/proc.h"

static const char usage[] =
	"usage: restless [OPTION...], which apply from left to right\n"
	"  --idle N      start N threads that sleep\n"
	"  --busy N      start N threads that spin\n"
	"  --pin LIST    start a thread that pins itself there\n"
	"  --stray LIST  the same, but on each SIGUSR1\n"
	"  --fight LIST  the same, again and again\n"
	"  --relay N     start N threads that each start a successor, and exit\n"
	"  --fork N      start a thread that keeps forking such relays of N threads\n"
	"  --leave       let the main thread exit";

#define STACK_SIZE (256 << 10)
#define CHILD_LIFE_USEC 100000

static void start(void *(*function)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	errno = pthread_create(&thread, &attributes, function, argument);
	if (errno)
		err(1, "cannot start a thread");
	pthread_attr_destroy(&attributes);
}

static unsigned count_in(const char *text)
{
	unsigned count;

	if (parse_unsigned(text, 0, 100000, &count) < 0)
		errx(2, "not a count: %s", text);
	return count;
}

static void start_many(void *(*function)(void *), const char *count)
{
	for (unsigned i = count_in(count); i > 0; i--)
		start(function, NULL);
}

static void pin_self(const char *list)
{
	IdSet cpus;

	if (id_set_parse(list, &cpus) < 0 || affinity_set(0, &cpus) < 0)
		errx(1, "cannot move to CPUs %s", list);
}

static void *idle(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static void *spin(void *unused)
{
	for (;;)
		__asm__ volatile("");
	return NULL;
}

static pthread_barrier_t pinned;

static void *pin(void *list)
{
	pin_self(list);
	prctl(PR_SET_NAME, "pinned");
	pthread_barrier_wait(&pinned);
	return idle(NULL);
}

static sigset_t stray_signal(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	return signals;
}

static void *stray(void *list)
{
	sigset_t signals = stray_signal();
	int received;

	while (sigwait(&signals, &received) == 0) {
		pin_self(list);
		puts("strayed");
	}
	return NULL;
}

static void *fight(void *list)
{
	for (;;) {
		pin_self(list);
		usleep(10000);
	}
	return NULL;
}

/* A mask that is missed once is handed down for ever. */
static void *relay(void *unused)
{
	usleep(2000);
	start(relay, NULL);
	return NULL;
}

static void *keep_forking(void *count)
{
	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		if (fork() == 0) {
			start_many(relay, count);
			usleep(CHILD_LIFE_USEC);
			_exit(0);
		}
		usleep(CHILD_LIFE_USEC / 10);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "idle", required_argument, NULL, 'i' },
		{ "busy", required_argument, NULL, 'b' },
		{ "pin", required_argument, NULL, 'p' },
		{ "stray", required_argument, NULL, 's' },
		{ "fight", required_argument, NULL, 'f' },
		{ "relay", required_argument, NULL, 'r' },
		{ "fork", required_argument, NULL, 'k' },
		{ "leave", no_argument, NULL, 'l' },
		{},
	};
	sigset_t signals = stray_signal();
	bool leave = false;

	sigprocmask(SIG_BLOCK, &signals, NULL);
	pthread_barrier_init(&pinned, NULL, 2);
	setlinebuf(stdout);
	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) >= 0;)
		switch (option) {
		case 'i':
			start_many(idle, optarg);
			break;
		case 'b':
			start_many(spin, optarg);
			break;
		case 'p':
			start(pin, optarg);
			pthread_barrier_wait(&pinned);
			break;
		case 's':
			start(stray, optarg);
			break;
		case 'f':
			start(fight, optarg);
			break;
		case 'r':
			start_many(relay, optarg);
			break;
		case 'k':
			start(keep_forking, optarg);
			break;
		case 'l':
			leave = true;
			break;
		default:
			errx(2, "%s", usage);
		}
	puts("ready");
	if (leave)
		pthread_exit(NULL);
	idle(NULL);
}
