/*
 * A job with the faults that doctor looks for. It acts on its options from left to right, prints
 * "ready", and sleeps.
 */
#include <dlfcn.h>
#include <err.h>
#include <getopt.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "lib/parse.h"
#include "lib/proc.h"

#define SMALL_STACK (256 << 10)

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
		{ "busy-team", no_argument, NULL, 't' },
		{ "asleep", required_argument, NULL, 'a' },
		{ "load", required_argument, NULL, 'l' },
		{ "name", required_argument, NULL, 'n' },
		{ 0 },
	};
	unsigned team = 0;

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) >= 0;)
		if (option == 'b')
			start_threads(count_in(optarg), spin, NULL);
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
		else
			return 2;
	puts("ready");
	fflush(stdout);
	rest(NULL);
}
