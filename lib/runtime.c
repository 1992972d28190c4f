#include "lib/runtime.h"

#define VARIABLES(...) ((const RuntimeVariable[]){ __VA_ARGS__, {} })
#define OPENMP .variable = "OMP_NUM_THREADS", .api = "omp_set_num_threads()", .is_openmp = true

/* "make check-runtimes" holds these against the real runtimes: see docs/runtimes.md. */
/* clang-format off */
static const Runtime runtimes[] = {
	{ "OpenMP", VARIABLES({ "OMP_NUM_THREADS" },
	    { "GOMP_SPINCOUNT", VARIABLE_SPIN_BOUND, .value = STRINGIFY(BOUND_SPIN_COUNT),
	      .rival = "OMP_WAIT_POLICY" },
	    { "KMP_BLOCKTIME", VARIABLE_SPIN_BOUND, .value = STRINGIFY(BOUND_BLOCKTIME),
	      .rival = "OMP_WAIT_POLICY" },
	    { "OMP_PROC_BIND", VARIABLE_BINDS }, { "OMP_PLACES", VARIABLE_BINDS },
	    { "GOMP_CPU_AFFINITY", VARIABLE_BINDS }, { "KMP_AFFINITY", VARIABLE_BINDS }) },
	{ "MKL", VARIABLES({ "MKL_NUM_THREADS", VARIABLE_OUTRANKS }) },
	{ "OpenBLAS", VARIABLES({ "OPENBLAS_NUM_THREADS", VARIABLE_OUTRANKS },
	    { "OPENBLAS_DEFAULT_NUM_THREADS", VARIABLE_OUTRANKS },
	    { "GOTO_NUM_THREADS", VARIABLE_OUTRANKS }) },
	{ "BLIS", VARIABLES({ "BLIS_NUM_THREADS", VARIABLE_OUTRANKS },
	    { "BLIS_NT", VARIABLE_OUTRANKS }) },
	{ "ONNX Runtime", VARIABLES({ "ORT_INTRA_OP_NUM_THREADS" }),
	  .files = { "libonnxruntime.", "onnxruntime_pybind11_state" },
	  .variable = "ORT_INTRA_OP_NUM_THREADS", .variable_is_new = true,
	  .api = "SessionOptions.intra_op_num_threads", .leaves_mask = true,
	  .serial = "loads and optimises a graph on one thread" },
	{ "OpenVINO", .files = { "libopenvino." }, .api = "the property INFERENCE_NUM_THREADS",
	  .serial = "compiles much of a model on one thread, unless CACHE_DIR holds it" },
	{ "llama.cpp", VARIABLES({ "LLAMA_ARG_THREADS" }),
	  .files = { "libllama.", "llama-cli", "llama-server" },
	  .variable = "LLAMA_ARG_THREADS", .api = "--threads", .leaves_mask = true,
	  .serial = "loads a model on one thread" },
	{ "TensorFlow",
	  VARIABLES({ "TF_NUM_INTRAOP_THREADS" }, { "TF_NUM_INTEROP_THREADS", .most = 2 }),
	  .files = { "libtensorflow", "_pywrap_tensorflow" }, .variable = "TF_NUM_INTRAOP_THREADS",
	  .api = "tf.config.threading.set_intra_op_parallelism_threads()",
	  .serial = "traces and compiles a function on one thread" },
	{ "PoCL", VARIABLES({ "POCL_MAX_PTHREAD_COUNT" }, { "POCL_CPU_MAX_CU_COUNT" }),
	  .files = { "libpocl." }, .api = "clCreateSubDevices()", .leaves_mask = true,
	  .variable = "POCL_CPU_MAX_CU_COUNT", .former_variable = "POCL_MAX_PTHREAD_COUNT",
	  .serial = "compiles kernels on one thread, "
		    "unless its cache (POCL_CACHE_DIR) holds them" },
	{ "Intel OpenCL", VARIABLES({ "DPCPP_CPU_NUM_CUS" }) },
	/* Setting JULIA_NUM_THREADS would make a serial program threaded. */
	{ "Julia", VARIABLES({ "JULIA_CPU_THREADS" }, { "JULIA_NUM_THREADS", VARIABLE_OUTRANKS }),
	  .files = { "libjulia." }, .api = "--threads",
	  .serial = "compiles each method on its first call, "
		    "and has one thread without --threads" },
	{ "Numba", VARIABLES({ "NUMBA_NUM_THREADS" }) },
	{ "Rayon", VARIABLES({ "RAYON_NUM_THREADS" }) },
	{ "vLLM", VARIABLES({ "VLLM_CPU_OMP_THREADS_BIND", VARIABLE_WORKER_CPUS }) },
	{ "SGLang", VARIABLES({ "SGLANG_CPU_OMP_THREADS_BIND", VARIABLE_WORKER_CPUS }) },
	/* It refuses more, with an error at import. */
	{ "numexpr", VARIABLES({ "NUMEXPR_NUM_THREADS", .most = 64 }) },
	{ "Python", VARIABLES({ "PYTHON_CPU_COUNT", VARIABLE_CPUS, .of_job = true }) },
	{ "joblib", VARIABLES({ "LOKY_MAX_CPU_COUNT", VARIABLE_CPUS, .of_job = true }) },
	{ "JAX", VARIABLES({ "NPROC", VARIABLE_CPUS }) },
	{ "PyTorch", .files = { "libtorch_cpu." },
	  .variable = "OMP_NUM_THREADS", .api = "torch.set_num_threads()",
	  .serial = "runs Python code, small operations "
		    "and torch.compile's tracing on one thread" },
	/* Intel's and LLVM's come first, since they also serve programs built for GNU's. */
	{ "Intel OpenMP", .files = { "libiomp5" }, OPENMP },
	{ "LLVM OpenMP", .files = { "libomp.", "libomp-" }, OPENMP },
	{ "GNU OpenMP", .files = { "libgomp.", "libgomp-" }, OPENMP },
};
/* clang-format on */

const char *const rank_count_variables[] = {
	"LOCAL_WORLD_SIZE",
	"OMPI_COMM_WORLD_LOCAL_SIZE",
	"MPI_LOCALNRANKS",
	"MV2_COMM_WORLD_LOCAL_SIZE",
};
const char *const rank_variables[] = {
	"LOCAL_RANK",
	"OMPI_COMM_WORLD_LOCAL_RANK",
	"MPI_LOCALRANKID",
	"MV2_COMM_WORLD_LOCAL_RANK",
};

const Runtime *runtime_at(size_t index)
{
	return index < ELEMENTSOF(runtimes) ? &runtimes[index] : NULL;
}

const Runtime *runtime_of_file(const char *path)
{
	const char *name = basename(path);

	/* These belong to a libgomp, and are not a second one. */
	if (startswith(name, "libgomp-plugin-"))
		return NULL;
	ARRAY_FOREACH(runtime, runtimes, ELEMENTSOF(runtimes))
		ARRAY_FOREACH(file, runtime->files, ELEMENTSOF(runtime->files))
			if (*file && startswith(name, *file))
				return runtime;
	return NULL;
}

const RuntimeVariable *runtime_variable(size_t index)
{
	for (VariableRole role = VARIABLE_THREADS; role <= VARIABLE_BINDS; role++)
		ARRAY_FOREACH(runtime, runtimes, ELEMENTSOF(runtimes))
			for (const RuntimeVariable *own = runtime->variables; own && own->name;
			     own++)
				if (own->role == role && index-- == 0)
					return own;
	return NULL;
}

/* Without strtol(), whose newer versions would keep libnumapin-follow.so from older systems. */
unsigned count_in_text(const char *digit)
{
	uint64_t count = 0;

	for (digit += strspn(digit, " \t+"); *digit >= '0' && *digit <= '9'; digit++)
		count = MIN(count * 10 + (*digit - '0'), INT32_MAX);
	return (unsigned)count;
}

unsigned count_in_variable(const char *name)
{
	return count_in_text(getenv(name) ?: "");
}
