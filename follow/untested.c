#include "follow/untested.h"

#include <pthread.h>
#include <stdatomic.h>

#include "follow/lease.h"
#include "lib/clock.h"
#include "lib/runtime.h"

#define WATCHES_MAX 256
#define STUB_SIZE 16
#define FORK_WAIT (100 * USEC_PER_MSEC)

#define TBB(function) "_ZN3tbb6detail2r1" function

/* By how their names begin: the functions that tell or use the count, and the tested files. */
static const struct {
	const char *const *functions, *const *tested;
} families[FAMILY_COUNT] = {
	[FAMILY_OPENMP] = {
		LIST("omp_get_max_threads", "omp_set_num_threads", "GOMP_parallel", "GOMP_teams",
		     "__kmpc_fork_", "_ZN2at15get_num_threads", "_ZN2at15set_num_threads",
		     "_ZN2at16init_num_threads",
		     "torch_get_num_threads", "torch_parallel_for", "MKL_Get_Max_Threads",
		     "dnnl_primitive_create"),
		LIST("libtorch_cpu.", "libtorch_python.", "libmkl_", "libdnnl.", "libggml-cpu",
		     "libgomp.", "libgomp-", "libomp.", "libomp-", "libiomp5"),
	},
	[FAMILY_TBB] = {
		LIST(TBB("5spawn"), TBB("6submit"), TBB("7enqueue"), TBB("16execute_and_wait"),
		     TBB("4wait"), TBB("17parallel_pipeline"), TBB("15max_concurrency"),
		     TBB("27global_control_active_value")),
		LIST("libopenvino", "_pyopenvino", "libtbb.", "libtbbbind"),
	},
};

/* One library's calls of one function. */
typedef struct Watch {
	void *function;
	Family family;
	char library[REPORT_NAME_MAX];
	_Atomic bool called;
	_Atomic(const Guard *) guard; /* NULL while the function's runtime does not follow */
} Watch;

/* Added to under the loader's lock. */
static Watch watches[WATCHES_MAX];
static unsigned watch_count;
static const Guard *guards[FAMILY_COUNT];
/* A library whose calls could not be watched. */
static char unwatched[FAMILY_COUNT][REPORT_NAME_MAX];
static atomic_flag looking;

__attribute__((used)) static void *on_call(unsigned index)
{
	Watch *watch = &watches[index];
	const Guard *guard;

	if (!watch->called)
		watch->called = true;
	guard = watch->guard;
	if (guard)
		guard->stop(watch->library);
	return watch->function;
}

/*
 * Stub N calls on_call(N), and jumps to its result with the caller's arguments and stack. C cannot
 * do that for __kmpc_fork_call(), which is variadic. None of the functions takes a float.
 */
extern char untested_stubs[] __attribute__((visibility("hidden")));
/* clang-format off */
__asm__(".pushsection .text.untested_stubs, \"ax\"\n"
	".globl untested_stubs; .hidden untested_stubs\n"
	".balign " STRINGIFY(STUB_SIZE) "\n"
	"untested_stubs:\n"
#ifdef __x86_64__
	".cfi_startproc\n"
	".set .Lstub, 0\n"
	".rept " STRINGIFY(WATCHES_MAX) "\n"
	"	endbr64; mov $.Lstub, %r11d; jmp 1f\n"
	"	.balign " STRINGIFY(STUB_SIZE) "\n"
	"	.set .Lstub, .Lstub + 1\n"
	".endr\n"
	"1:\n"
	".irp name, rax, rdi, rsi, rdx, rcx, r8, r9\n"
	"	push %\\name; .cfi_adjust_cfa_offset 8\n"
	".endr\n"
	"	mov %r11d, %edi; call on_call; mov %rax, %r11\n"
	".irp name, r9, r8, rcx, rdx, rsi, rdi, rax\n"
	"	pop %\\name; .cfi_adjust_cfa_offset -8\n"
	".endr\n"
	"	jmp *%r11\n"
	".cfi_endproc\n"
#endif
	".popsection\n");
/* clang-format on */

static bool begins_with_any(const char *name, const char *const *prefixes)
{
	STRINGS_FOREACH(prefix, prefixes)
		if (name[0] == (*prefix)[0] && startswith(name, *prefix))
			return true;
	return false;
}

bool untested_trusts(Family family, const Object *object)
{
	return begins_with_any(object->name, families[family].tested) || follow_lists("all");
}

static void attach(Watch *watch)
{
	const Guard *guard = guards[watch->family];

	if (guard && !guard->owns(watch->function))
		guard = NULL;
	watch->guard = guard;
	if (guard && watch->called)
		guard->stop(watch->library);
}

/* Once all are taken, libraries share one, and the wrong one may be named. */
static Watch *watch_for(Family family, void *function, const char *library)
{
	Watch *watch;

	for (watch = watches; watch < watches + watch_count; watch++)
		if (watch->function == function &&
		    (watch_count == WATCHES_MAX || streq(watch->library, library)))
			return watch;
	if (watch_count == WATCHES_MAX)
		return NULL;
	watch_count++;
	watch->function = function;
	watch->family = family;
	strcpy(watch->library, library);
	attach(watch);
	return watch;
}

static void stop_for_unwatched(Family family, const Object *object)
{
	if (!unwatched[family][0])
		snprintf(unwatched[family], sizeof(unwatched[family]), "%s", object->name);
	if (guards[family])
		guards[family]->stop(unwatched[family]);
}

static void watch_import(Family family, const Imports *imports)
{
	const Object *object = imports->object;
	void *function = imports_target(imports);
	char library[REPORT_NAME_MAX];
	const Watch *watch;

	snprintf(library, sizeof(library), "%s", object->name);
	watch = function ? watch_for(family, function, library) : NULL;
	if (watch &&
	    object_store(object, imports->slot, untested_stubs + STUB_SIZE * (watch - watches)))
		return;
	/* As where it is bound lazily, and several runtimes have the function. */
	stop_for_unwatched(family, object);
}

void untested_watch(const Object *object)
{
	for (Family family = 0; family < FAMILY_COUNT; family++) {
		if (untested_trusts(family, object))
			continue;
		/* An empty slot is of a weak symbol that is absent. */
		for (Imports imports = { object }; imports_next(&imports);)
			if (begins_with_any(imports.name, families[family].functions) &&
			    *imports.slot)
				watch_import(family, &imports);
	}
}

/* One that is linked without the C library's start files never calls __gmon_start__(). */
static void stop_if_unseen(const Object *object)
{
	for (Imports imports = { object }; imports_next(&imports);)
		if (streq(imports.name, "__gmon_start__"))
			return;
	for (Family family = 0; family < FAMILY_COUNT; family++)
		for (Imports imports = { object }; imports_next(&imports);)
			if (begins_with_any(imports.name, families[family].functions) &&
			    !untested_trusts(family, object))
				stop_for_unwatched(family, object);
}

void untested_look_for_unseen(void)
{
	static unsigned long long loads;

	if (atomic_flag_test_and_set(&looking))
		return;
	objects_visit_if_new(&loads, stop_if_unseen);
	atomic_flag_clear(&looking);
}

/* A look holds one of the loader's locks, which would stay locked in the child. */
static void pause_looks(void)
{
	uint64_t deadline = now_usec() + FORK_WAIT;

	while (atomic_flag_test_and_set(&looking) && now_usec() < deadline)
		(void)sched_yield();
}

static void resume_looks(void)
{
	atomic_flag_clear(&looking);
}

void untested_guard(Family family, const Guard *guard)
{
	static bool guards_forks;

	if (!guards_forks)
		guards_forks = pthread_atfork(pause_looks, resume_looks, resume_looks) == 0;
	guards[family] = guard;
	if (unwatched[family][0])
		guard->stop(unwatched[family]);
	ARRAY_FOREACH(watch, watches, watch_count)
		if (watch->family == family)
			attach(watch);
}
