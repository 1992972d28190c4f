/* Uses OpenMP, then starts a plain thread. Prints the team's size, and that thread's mask. */
#include <omp.h>
#include <pthread.h>

#include "lib/proc.h"

static void *print_mask(void *unused)
{
	IdSet cpus = {};

	(void)affinity_get(0, &cpus);
	puts(ID_SET_TEXT(&cpus));
	return NULL;
}

int main(void)
{
	pthread_t thread;

#pragma omp parallel
	if (omp_get_thread_num() == 0)
		printf("%d ", omp_get_num_threads());
	return pthread_create(&thread, NULL, print_mask, NULL) || pthread_join(thread, NULL);
}
