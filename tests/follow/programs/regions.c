/* A library on OpenMP that knows nothing of PyTorch. Each function returns a thread count. */
#include <omp.h>
#include <stdint.h>

int ask(void);
int open_region(void);
int open_llvm_region(void);

/* As clang calls it. GNU's runtime lacks it. */
void __kmpc_fork_call(const void *place, int32_t count, void (*body)(void), ...)
	__attribute__((weak));

int ask(void)
{
	return omp_get_max_threads();
}

int open_region(void)
{
	int team = 0;

#pragma omp parallel reduction(+ : team)
	team++;
	return team;
}

static void join(const int32_t *global, const int32_t *local, intptr_t a, intptr_t b, intptr_t c,
		 intptr_t d, intptr_t e, _Atomic int *team)
{
	*team += a == 1 && b == 2 && c == 3 && d == 4 && e == 5;
}

/* Its last arguments are on the stack. */
int open_llvm_region(void)
{
	static const struct {
		int32_t words[4];
		const char *source;
	} place = { { 0, 2 }, ";;;0;0;;" };
	_Atomic int team = 0;

	__kmpc_fork_call(&place, 6, (void (*)(void))join, 1L, 2L, 3L, 4L, 5L, &team);
	return team;
}
