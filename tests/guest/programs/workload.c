/*
 * A job whose threads and pages the tests can look at. It prints "ready PID" once all that was
 * asked for exists, and "grown" after each SIGUSR1.
 */
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base.h"

#define USAGE                                                                                      \
	"usage: workload [--memory MIB] [--grow MIB] [--threads N] [--map FILE] [--spin] [--work]"

static size_t parse_count(const char *text)
{
	char *end;
	unsigned long count = strtoul(text, &end, 10);

	if (end == text || *end || count > 1 << 20)
		errx(2, "not a count: %s", text);
	return count;
}

static void touch_memory(size_t mebibytes)
{
	size_t size = mebibytes << 20;
	volatile char *memory;

	if (size == 0)
		return;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		err(1, "cannot allocate %zu MiB", mebibytes);
	for (size_t offset = 0; offset < size; offset += getpagesize())
		memory[offset] = 1;
}

static void touch_file(const char *path)
{
	_cleanup_(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	const volatile char *memory;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		err(1, "cannot open %s", path);
	memory = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		err(1, "cannot map %s", path);
	for (off_t offset = 0; offset < status.st_size; offset += getpagesize())
		(void)memory[offset];
}

static void *run_thread(void *spin)
{
	for (;;)
		if (!*(const bool *)spin)
			pause();
	return NULL;
}

static void start_threads(size_t count, bool *spin)
{
	for (size_t i = 0; i < count; i++) {
		pthread_t thread;

		errno = pthread_create(&thread, NULL, run_thread, spin);
		if (errno)
			err(1, "cannot start a thread");
	}
}

/* On the main thread, until SIGTERM. That is no failure, so that xargs starts the next one. */
static int work(size_t grow)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	for (int received = 0; received != SIGTERM;) {
		/* The instruction makes an emulated CPU give way to the others. */
		for (int i = 0; i < 100; i++)
			__builtin_ia32_pause();
		received = sigtimedwait(&signals, NULL, &(struct timespec){});
		if (received == SIGUSR1)
			touch_memory(grow);
	}
	return 0;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "memory", required_argument, NULL, 'm' },
		{ "grow", required_argument, NULL, 'g' },
		{ "threads", required_argument, NULL, 't' },
		{ "map", required_argument, NULL, 'f' },
		{ "spin", no_argument, NULL, 's' },
		{ "work", no_argument, NULL, 'w' },
		{ 0 },
	};
	size_t grow = 16, threads = 0;
	bool spin = false, works = false;
	sigset_t signals;
	int option, received;

	while ((option = getopt_long(argc, argv, "", options, NULL)) >= 0) {
		switch (option) {
		case 'm':
			touch_memory(parse_count(optarg));
			break;
		case 'f':
			touch_file(optarg);
			break;
		case 'g':
			grow = parse_count(optarg);
			break;
		case 't':
			threads = parse_count(optarg);
			break;
		case 's':
			spin = true;
			break;
		case 'w':
			works = true;
			break;
		default:
			errx(2, USAGE);
		}
	}
	if (optind < argc)
		errx(2, USAGE);

	/* The threads inherit the block, so that only sigwait() takes the signal. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	start_threads(threads, &spin);

	setlinebuf(stdout);
	printf("ready %d\n", getpid());
	if (works)
		return work(grow);
	while (sigwait(&signals, &received) == 0) {
		touch_memory(grow);
		puts("grown");
	}
	return 1;
}
