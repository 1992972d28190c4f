#include "follow/start.h"

#include <sys/syscall.h>

#include "follow/lease.h"
#include "lib/clock.h"
#include "lib/runtime.h"

#define OPENMP_COUNT "OMP_NUM_THREADS"

/* Python loads it just before the rest of PyTorch. Without Python, PyTorch does not follow. */
#define PYTORCH_FILE "libtorch_global_deps.so"

/* A move writes the page, and then sets the masks. */
#define MOVE_TRIES 20
#define MOVE_PAUSE USEC_PER_MSEC

/* What stands in for the variables while an OpenMP runtime starts. It lasts, as they do. */
static struct {
	char count[sizeof(OPENMP_COUNT "=") + 10];
	char **variables;
	int (*get_max_threads)(void);
} openmp;

static char *text_of(unsigned count)
{
	static PER_THREAD char text[12];

	snprintf(text, sizeof(text), "%u", count);
	return text;
}

unsigned start_most_threads(void)
{
	unsigned most = count_in_variable(MAX_THREADS_VARIABLE);
	IdSet mask = {};
	Page page;

	for (int i = 0; i < MOVE_TRIES && follow_lists(FOLLOW_MASK_ALONE) && lease_read(&page);
	     i++) {
		(void)syscall(SYS_sched_getaffinity, getpid(), sizeof(mask), &mask);
		if (id_set_equal(&mask, &page.cpus))
			return MAX(most, page.threads);
		/* It is on its home. */
		if (page.workers == 0 && id_set_contains(&page.cpus, &mask))
			return id_set_count(&mask);
		(void)usleep(MOVE_PAUSE);
	}
	/* The program has chosen its mask, and with it the count. */
	return 0;
}

static char *openmp_getenv(const char *name)
{
	return streq(name, OPENMP_COUNT) ? strchr(openmp.count, '=') + 1 : getenv(name);
}

/* Some versions call getenv(), and others walk through `environ`. */
static bool show_count(const Object *runtime)
{
	unsigned most =
		getenv(OPENMP_COUNT) || !object_is_loaded(PYTORCH_FILE) ? 0 : start_most_threads();
	size_t count = 0;
	char **variables;

	while (most && environ[count])
		count++;
	variables = most ? calloc(count + 2, sizeof(*variables)) : NULL;
	if (!variables)
		return false;
	snprintf(openmp.count, sizeof(openmp.count), OPENMP_COUNT "=%u", most);
	variables[0] = openmp.count;
	memcpy(variables + 1, environ, count * sizeof(*variables));
	free(openmp.variables);
	openmp.variables = variables;
	(void)object_redirect(runtime, "environ", &openmp.variables);
	(void)object_redirect(runtime, "getenv", openmp_getenv);
	return true;
}

/* GNU's starts in its constructor. A runtime that has started before PyTorch keeps its count. */
void start_gnu_openmp(const Object *object)
{
	/* One that is loaded after PyTorch is another library's. */
	if (!openmp.get_max_threads && !object_symbol(object, "__kmpc_fork_call"))
		(void)show_count(object);
}

/* Without MKL, PyTorch would take the host's cores, and so go above OpenMP's count. */
static char *pytorch_getenv(const char *name)
{
	return getenv(name) ?: streq(name, OPENMP_COUNT) ? text_of(openmp.get_max_threads()) : NULL;
}

/* LLVM's and Intel's start at their first call. */
void start_pytorch(const Object *object)
{
	Object runtime, base;

	openmp.get_max_threads = object_import(object, "omp_get_max_threads");
	if (!openmp.get_max_threads || !object_find(openmp.get_max_threads, &runtime))
		return;
	if (object_symbol(&runtime, "__kmpc_fork_call") && show_count(&runtime))
		(void)openmp.get_max_threads();
	if (openmp.variables) {
		(void)object_redirect(&runtime, "environ", &environ);
		(void)object_redirect(&runtime, "getenv", getenv);
	}
	if (!follow_lists(FOLLOW_MASK_ALONE) || object_import(object, "MKL_Get_Max_Threads"))
		return;
	(void)object_redirect(object, "getenv", pytorch_getenv);
	if (object_find(object_import(object, "_ZN3c105utils7get_envB5cxx11EPKc"), &base))
		(void)object_redirect(&base, "getenv", pytorch_getenv);
}

static char *pool_getenv(const char *name)
{
	const RuntimeVariable *variable = runtime_variable_named(name);
	unsigned most = count_in_variable(MAX_THREADS_VARIABLE);
	char *value = getenv(name);

	return variable && variable->grows && value && startswith(value, GROWING_MARK) &&
			       count_in_text(value) == count_in_variable("NUMAPIN_THREADS") && most
		       ? text_of(most)
		       : value;
}

void start_pool(const Object *object)
{
	(void)object_redirect(object, "getenv", pool_getenv);
}

bool arguments_have(bool (*is_wanted)(const char *word))
{
	_cleanup_(fclosep) FILE *arguments = fopen("/proc/self/cmdline", "re");
	_cleanup_(freep) char *word = NULL;
	size_t size = 0;

	while (arguments && getdelim(&word, &size, '\0', arguments) > 0)
		if (is_wanted(word))
			return true;
	return false;
}

/* ik_llama.cpp lets the variable beat -t. And only a shared ggml of today follows. */
static char *llama_getenv(const char *name)
{
	if (!streq(name, LLAMA_COUNT))
		return getenv(name);
	if (count_in_variable(name) == count_in_variable("NUMAPIN_THREADS") &&
	    arguments_have(llama_takes_count))
		return NULL;
	return object_is_loaded("libggml-base") ? pool_getenv(name) : getenv(name);
}

void start_llama(const Object *object)
{
	(void)object_redirect(object, "getenv", llama_getenv);
}

static char *fixed_getenv(const char *name)
{
	IdSet mask = {};

	if (getenv(name) || !streq(name, OPENMP_COUNT) ||
	    syscall(SYS_sched_getaffinity, getpid(), sizeof(mask), &mask) <= 0)
		return getenv(name);
	return text_of(id_set_count(&mask));
}

void start_fixed_pool(const Object *object)
{
	if (follow_lists(FOLLOW_MASK_ALONE))
		(void)object_redirect(object, "getenv", fixed_getenv);
}
