/*
 * A job with the faults that doctor looks for. It acts on its options from left to right, prints
 * "ready", and sleeps.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/clock.h"
#include "lib/parse.h"
#include "lib/proc.h"

#define SMALL_STACK (256 << 10)
#define BRIEF_WORK (5 * USEC_PER_MSEC)
#define BUFFER_SIZE (16 << 20)

/* What scan() reads, and whether it drops that from the cache after each pass. */
static struct {
	char *pages;
	size_t size;
	int fd;
	bool evicts;
} model;

static unsigned count_in(const char *text)
{
	unsigned count;

	if (parse_unsigned(text, 0, 100000, &count) < 0)
		errx(2, "not a count: %s", text);
	return count;
}

static void *spin(void *unused)
{
	/* The instruction makes an emulated CPU give way to the others. */
	for (;;)
		__builtin_ia32_pause();
	return NULL;
}

static void *rest(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static void *scan(void *unused)
{
	for (;;) {
		for (size_t at = 0; at < model.size; at += getpagesize())
			(void)*(volatile char *)(model.pages + at);
		if (model.evicts) {
			madvise(model.pages, model.size, MADV_DONTNEED);
			posix_fadvise(model.fd, 0, 0, POSIX_FADV_DONTNEED);
		}
	}
	return NULL;
}

static char *map(size_t size, int fd)
{
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	if (pages == MAP_FAILED)
		err(1, "cannot map %zu bytes", size);
	/* Small pages, and no reading ahead, so that each is a fault. */
	madvise(pages, size, fd < 0 ? MADV_NOHUGEPAGE : MADV_RANDOM);
	return pages;
}

static void map_model(const char *path)
{
	model.fd = open(path, O_RDONLY | O_CLOEXEC);
	if (model.fd < 0)
		err(1, "%s", path);
	model.size = lseek(model.fd, 0, SEEK_END);
	model.pages = map(model.size, model.fd);
}

static void fill_model(size_t mebibytes)
{
	model.size = mebibytes << 20;
	model.pages = memset(map(model.size, -1), 1, model.size);
}

static void *churn(void *unused)
{
	for (;;)
		munmap(memset(map(BUFFER_SIZE, -1), 1, BUFFER_SIZE), BUFFER_SIZE);
	return NULL;
}

static void *yield(void *unused)
{
	for (;;)
		sched_yield();
	return NULL;
}

static void *read_much(void *unused)
{
	int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
	char *buffer = map(BUFFER_SIZE, -1);

	while (read(fd, buffer, BUFFER_SIZE / 16) > 0)
		continue;
	return NULL;
}

static void *send_much(void *unused)
{
	char buffer[32 << 10] = "";
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) < 0)
		err(1, "socketpair");
	while (send(pair[0], buffer, sizeof(buffer), 0) > 0)
		recv(pair[1], buffer, sizeof(buffer), 0);
	return NULL;
}

static int doze(void *unused)
{
	return usleep(200000);
}

/* The kernel shows the parent of a vfork as it shows a thread that waits for a disk. */
static void *block(void *unused)
{
	static char stack[SMALL_STACK];

	for (;;)
		waitpid(clone(doze, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, NULL), NULL, 0);
	return NULL;
}

static void do_nothing(void *unused)
{
}

/* Leaves OpenMP's team to wait for a second parallel region. */
static void *lead_team(void *unused)
{
	void (*parallel)(void (*)(void *), void *, unsigned, unsigned) =
		dlsym(dlopen("libgomp.so.1", RTLD_NOW), "GOMP_parallel");

	parallel(do_nothing, NULL, 0, 0);
	return spin(NULL);
}

static void *work_briefly(void *unused)
{
	while (clock_usec(CLOCK_THREAD_CPUTIME_ID) < BRIEF_WORK)
		continue;
	return NULL;
}

static void *keep_starting(void *unused)
{
	for (pthread_t thread; pthread_create(&thread, NULL, work_briefly, NULL) == 0;)
		pthread_join(thread, NULL);
	return NULL;
}

static void start_threads(unsigned count, void *(*function)(void *), const char *cpu_list)
{
	pthread_attr_t attributes;
	pthread_t thread;
	IdSet cpus;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, SMALL_STACK);
	if (cpu_list &&
	    (id_set_parse(cpu_list, &cpus) < 0 ||
	     pthread_attr_setaffinity_np(&attributes, sizeof(cpus), (cpu_set_t *)&cpus)))
		errx(2, "not a list of CPUs: %s", cpu_list);
	while (count-- > 0)
		if ((errno = pthread_create(&thread, &attributes, function, NULL)))
			err(1, "cannot start a thread");
	pthread_attr_destroy(&attributes);
}

/* Returns the size of the team that it would have, where the library is OpenMP's. */
static unsigned load(const char *library)
{
	void *handle = dlopen(library, RTLD_NOW);
	int (*team_size)(void);

	if (!handle)
		errx(1, "%s", dlerror());
	team_size = dlsym(handle, "omp_get_max_threads");
	return team_size ? team_size() : 0;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "busy", required_argument, NULL, 'b' },
		{ "busy-on", required_argument, NULL, 'o' },
		{ "busy-briefly", required_argument, NULL, 'B' },
		{ "busy-team", no_argument, NULL, 't' },
		{ "asleep", required_argument, NULL, 'a' },
		{ "load", required_argument, NULL, 'l' },
		{ "name", required_argument, NULL, 'n' },
		{ "map", required_argument, NULL, 'm' },
		{ "fill", required_argument, NULL, 'f' },
		{ "evict", no_argument, NULL, 'e' },
		{ "scan", no_argument, NULL, 's' },
		{ "churn", no_argument, NULL, 'c' },
		{ "block", no_argument, NULL, 'k' },
		{ "lead-team", no_argument, NULL, 'T' },
		{ "yield", no_argument, NULL, 'y' },
		{ "read", no_argument, NULL, 'r' },
		{ "send", no_argument, NULL, 'S' },
		{ 0 },
	};
	unsigned team = 0;

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) >= 0;)
		if (option == 'b')
			start_threads(count_in(optarg), spin, NULL);
		else if (option == 'B')
			start_threads(count_in(optarg), keep_starting, NULL);
		else if (option == 'o')
			start_threads(1, spin, optarg);
		else if (option == 't')
			start_threads(team, spin, NULL);
		else if (option == 'a')
			start_threads(count_in(optarg), rest, NULL);
		else if (option == 'l')
			team = load(optarg);
		else if (option == 'n')
			prctl(PR_SET_NAME, optarg);
		else if (option == 'm')
			map_model(optarg);
		else if (option == 'f')
			fill_model(count_in(optarg));
		else if (option == 'e')
			model.evicts = true;
		else if (option == 's')
			start_threads(1, scan, NULL);
		else if (option == 'c')
			start_threads(1, churn, NULL);
		else if (option == 'k')
			start_threads(1, block, NULL);
		else if (option == 'T')
			start_threads(1, lead_team, NULL);
		else if (option == 'y')
			start_threads(1, yield, NULL);
		else if (option == 'r')
			start_threads(1, read_much, NULL);
		else if (option == 'S')
			start_threads(1, send_much, NULL);
		else
			return 2;
	puts("ready");
	fflush(stdout);
	rest(NULL);
}
