/*
 * libnumapin-follow.so: has the runtimes of a job change their thread counts with its lease.
 *
 * It replaces no function of the program's, since one definition would join callers that were
 * bound to different copies of a runtime. It patches the import slots of the objects listed here.
 */
#include "follow/hooks.h"
#include "follow/lease.h"
#include "follow/onnxruntime-spin.h"
#include "follow/start.h"
#include "follow/untested.h"

#define EXPORTED __attribute__((visibility("default")))

/* By how the name of the file begins. */
static const struct {
	char prefix[32];
	void (*hook)(const Object *object);
} listed[] = {
	{ "libggml", ggml_hook },
	{ "libggml", affinity_hook },
	{ "libggml", ggml_pool_hook },
	{ "libggml-blas", ggml_hook_blas },
	{ "libgomp", start_gnu_openmp },
	{ "libtorch_cpu.so", start_pytorch },
	{ "libtorch_python.so", pytorch_hook },
	{ "libonnxruntime.", onnxruntime_hook },
	{ "libonnxruntime.", affinity_hook },
	{ "onnxruntime_pybind11_state", onnxruntime_hook },
	{ "onnxruntime_pybind11_state", onnxruntime_spin_hook },
	{ "onnxruntime_pybind11_state", affinity_hook },
	{ "libonnxruntime.", start_pool },
	{ "onnxruntime_pybind11_state", start_pool },
	{ "libllama-common", start_llama },
	{ "llama-", start_llama },
	{ "libctranslate2", start_fixed_pool },
	{ "libopenvino.", affinity_hook },
	{ "libtbb.so.12", tbb_reset },
	{ "libtbb.so.12", affinity_hook },
	{ "libpocl", affinity_hook },
	/* conda installs LLVM's under this name too. */
	{ "libgomp", affinity_hook_openmp },
	{ "libomp.", affinity_hook_openmp },
	{ "libomp-", affinity_hook_openmp },
	{ "libiomp5", affinity_hook_openmp },
	{ "libgomp", spin_hook },
	{ "libomp.", spin_hook },
	{ "libomp-", spin_hook },
	{ "libiomp5", spin_hook },
};

/* As the process started: a program may clear its variables for a while. */
static bool has_page;

static void hook_object(const Object *object)
{
	ARRAY_FOREACH(row, listed, ELEMENTSOF(listed))
		if (startswith(object->name, row->prefix) && lease_attach()) {
			parts_claim();
			row->hook(object);
		}
	if (object_needs(object, "libnuma.so.1"))
		numactl_hook(object);
	if (object_needs(object, "libtbb.so.12") && lease_attach())
		tbb_hook(object);
	if (has_page)
		untested_watch(object);
}

EXPORTED void __gmon_start__(void);
EXPORTED const char *__asan_default_options(void);

/*
 * The start files of the C library have every object call this from its _init(), for gprof. That
 * is after it is relocated, before any of its code has run, and under the loader's lock.
 */
void __gmon_start__(void)
{
	static bool started;
	int saved = errno;
	Object object;

	if (!started && !environ)
		return;
	if (!started) {
		has_page = getenv(PAGE_VARIABLE) != NULL;
		unit_place();
		pools_give_way();
		parts_prepare();
	}
	started = true;
	if (object_find(__builtin_return_address(0), &object))
		hook_object(&object);
	errno = saved;
}

/* AddressSanitizer refuses to start behind a preload, for fear that it replaces malloc(). */
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
