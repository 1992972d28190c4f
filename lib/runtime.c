#include "lib/runtime.h"

#define VARIABLES(...) ((const RuntimeVariable[]){ __VA_ARGS__, {} })
#define OPENMP .variable = "OMP_NUM_THREADS", .api = "omp_set_num_threads()", .is = POOL_OPENMP
#define MKL_OVERRIDES .overrides = LIST("MKL_DOMAIN_NUM_THREADS", "MKL_NUM_THREADS")
#define ON_GGML                                                                                    \
	.hook = "ggml", .hook_file = "libggml", .serial = "loads a model on one thread",           \
	.runs_models = true, .drives = POOL_OPENMP | POOL_BLAS | POOL_GGML | POOL_LLAMA
#define LLAMA_PINS                                                                                 \
	.leaves_mask = true,                                                                       \
	.pins = LIST("--cpu-mask", "-C", "--cpu-range", "-Cr", "--cpu-mask-batch", "-Cb",          \
		     "--cpu-range-batch", "-Crb", "--numa", "LLAMA_ARG_NUMA")

/* "make check-runtimes" holds these against the real runtimes: see docs/runtimes.md. */
/* clang-format off */
static const Runtime runtimes[] = {
	{ "OpenMP", VARIABLES({ "OMP_NUM_THREADS", .repeats_mask = true },
	    { "GOMP_SPINCOUNT", VARIABLE_SPIN_BOUND, .value = STRINGIFY(BOUND_SPIN_COUNT),
	      .rival = "OMP_WAIT_POLICY" },
	    { "KMP_BLOCKTIME", VARIABLE_SPIN_BOUND, .value = STRINGIFY(BOUND_BLOCKTIME),
	      .rival = "OMP_WAIT_POLICY" },
	    { "OMP_PROC_BIND", VARIABLE_BINDS }, { "OMP_PLACES", VARIABLE_BINDS },
	    { "GOMP_CPU_AFFINITY", VARIABLE_BINDS }, { "KMP_AFFINITY", VARIABLE_BINDS }) },
	{ "ONNX Runtime", VARIABLES({ "ORT_INTRA_OP_NUM_THREADS", .grows = true }),
	  .files = LIST("libonnxruntime.", "onnxruntime_pybind11_state"),
	  .variable = "ORT_INTRA_OP_NUM_THREADS", .variable_is_new = true, .runs_models = true,
	  .api = "SessionOptions.intra_op_num_threads", .leaves_mask = true,
	  .hook = "ONNX Runtime", .serial = "loads and optimises a graph on one thread" },
	{ "OpenVINO", .files = LIST("libopenvino.", "libopenvino_intel_cpu"), .drives = POOL_TBB,
	  .api = "the property INFERENCE_NUM_THREADS", .hook = "OpenVINO", .runs_models = true,
	  .hook_file = "libtbb.so.12", .unpin = "the property ENABLE_CPU_PINNING to false",
	  .serial = "compiles much of a model on one thread, unless CACHE_DIR holds it" },
	/* Of the programs on ggml, only llama.cpp's own tools read its variables. */
	{ "ollama", .files = LIST("ollama"), ON_GGML,
	  .api = "num_thread, in the Modelfile or the request's options," },
	{ "llama-bench", .files = LIST("llama-bench", "libllama-bench"), ON_GGML, LLAMA_PINS,
	  .options = LIST("-t", "--threads"), .api = "-t" },
	{ "llama.cpp", VARIABLES({ LLAMA_COUNT, .grows = true }),
	  .files = LIST("llama-", "libllama-"), .variable = LLAMA_COUNT, .api = "--threads",
	  .options = LIST("--threads", "-t", "--threads-batch", "-tb"), ON_GGML, LLAMA_PINS,
	  .is = POOL_LLAMA },
	{ "whisper.cpp", .files = LIST("whisper-"), ON_GGML,
	  .options = LIST("--threads", "-t"), .api = "--threads" },
	/* As a library, as in llama-cpp-python, whose server has options of the same names. */
	{ "llama.cpp", .files = LIST("libllama."), ON_GGML, .is = POOL_LLAMA,
	  .options = LIST("--n_threads", "--n_threads_batch"),
	  .api = "n_threads and n_threads_batch" },
	{ "ggml", .files = LIST("libggml"), ON_GGML, .is = POOL_GGML, .api = "n_threads" },
	/* Before TensorFlow, since its files begin alike. */
	{ "LiteRT", .files = LIST("libLiteRt", "_pywrap_litert", "_pywrap_tensorflow_interpreter", "libtensorflowlite",
	    "libpywrap_litert"),
	  .api = "the interpreter's num_threads", .runs_models = true },
	/* These two tell OpenMP a count of their own. */
	{ "ncnn", .files = LIST("libncnn.", "/ncnn/ncnn."), .api = "the net's opt.num_threads",
	  .drives = POOL_OPENMP, .runs_models = true },
	/* numapin never sets this limit: under it, oneDNN leaves output uncomputed. */
	{ "tesseract", .files = LIST("libtesseract."), .variable = OPENMP_LIMIT,
	  .drives = POOL_OPENMP, .runs_models = true },
	{ "XGBoost", .files = LIST("libxgboost."), .variable = "OMP_NUM_THREADS", .api = "nthread",
	  .drives = POOL_OPENMP, .runs_models = true },
	{ "TensorFlow",
	  VARIABLES({ "TF_NUM_INTRAOP_THREADS", .repeats_mask = true },
	    { "TF_NUM_INTEROP_THREADS", .most = 2, .repeats_mask = true }),
	  .files = LIST("libtensorflow", "_pywrap_tensorflow"), .runs_models = true,
	  .variable = "TF_NUM_INTRAOP_THREADS", .second_variable = "TF_NUM_INTEROP_THREADS",
	  .api = "tf.config.threading.set_intra_op_parallelism_threads()",
	  .serial = "traces and compiles a function on one thread" },
	{ "PoCL", VARIABLES({ "POCL_MAX_PTHREAD_COUNT" }, { "POCL_CPU_MAX_CU_COUNT" }),
	  .files = LIST("libpocl."), .helpers = LIST("libLLVM*", "libclang*"),
	  .api = "clCreateSubDevices()", .leaves_mask = true,
	  .variable = "POCL_CPU_MAX_CU_COUNT", .former_variable = "POCL_MAX_PTHREAD_COUNT",
	  .serial = "compiles kernels on one thread, "
		    "unless its cache (POCL_CACHE_DIR) holds them" },
	{ "Intel OpenCL", VARIABLES({ "DPCPP_CPU_NUM_CUS" }), .files = LIST("libintelocl."),
	  .variable = "DPCPP_CPU_NUM_CUS", .api = "clCreateSubDevices()", .drives = POOL_TBB,
	  .least_cores = 2 },
	/* Setting JULIA_NUM_THREADS would make a serial program threaded. */
	{ "Julia", VARIABLES({ "JULIA_CPU_THREADS" }, { "JULIA_NUM_THREADS", VARIABLE_OUTRANKS }),
	  .files = LIST("libjulia."), .variable = "JULIA_NUM_THREADS", .serial_by_default = true,
	  .options = LIST("--threads", "-t"), .api = "--threads",
	  .serial = "compiles each method on its first call, "
		    "and has one thread without --threads" },
	{ "CTranslate2", .files = LIST("libctranslate2"), .variable = "OMP_NUM_THREADS",
	  .api = "intra_threads", .runs_models = true, .drives = POOL_OPENMP | POOL_BLAS },
	/* It also reads NPROC, but so do scripts and Makefiles. */
	{ "JAX", VARIABLES({ "PJRT_NPROC", VARIABLE_CPUS, .repeats_mask = true }),
	  .files = LIST("/jaxlib/libjax_common", "/jaxlib/xla_extension"),
	  .variable = "PJRT_NPROC", .runs_models = true },
	{ "PyTorch", .files = LIST("libtorch_cpu."), .variable = "OMP_NUM_THREADS", MKL_OVERRIDES,
	  .api = "torch.set_num_threads()", .drives = POOL_OPENMP | POOL_BLAS,
	  .hook = "PyTorch", .hook_file = "libtorch_python.", .runs_models = true,
	  .serial = "runs Python code, small operations "
		    "and torch.compile's tracing on one thread" },
	{ "Numba", VARIABLES({ "NUMBA_NUM_THREADS", .repeats_mask = true }),
	  .files = LIST("/ufunc/omppool.", "/ufunc/tbbpool.", "/ufunc/workqueue."),
	  .variable = "NUMBA_NUM_THREADS", .api = "numba.set_num_threads()",
	  .drives = POOL_OPENMP | POOL_TBB, .serial = "compiles a function on one thread" },
	{ "Rayon", VARIABLES({ "RAYON_NUM_THREADS", .repeats_mask = true }),
	  .files = LIST("/tokenizers/tokenizers."), .variable = "RAYON_NUM_THREADS" },
	/*
	 * numexpr fails at import above 64 threads. By default it starts at most 16, which sleep.
	 */
	{ "numexpr", VARIABLES({ "NUMEXPR_NUM_THREADS", .most = 64, .repeats_mask = true,
	      .rival = "NUMEXPR_MAX_THREADS" }),
	  .files = LIST("/numexpr/interpreter."), .variable = "NUMEXPR_NUM_THREADS",
	  .api = "numexpr.set_num_threads()" },
	{ "MKL", VARIABLES({ "MKL_NUM_THREADS", VARIABLE_OUTRANKS }), .files = LIST("libmkl_"),
	  .variable = "OMP_NUM_THREADS", MKL_OVERRIDES, .api = "mkl_set_num_threads()",
	  .is = POOL_BLAS, .drives = POOL_OPENMP },
	{ "oneTBB", .files = LIST("libtbb.so", "libtbb-"), .is = POOL_TBB,
	  .api = "global_control::max_allowed_parallelism" },
	/* Intel's and LLVM's come first, since they also serve programs built for GNU's. */
	{ "Intel OpenMP", .files = LIST("libiomp5"), OPENMP },
	{ "LLVM OpenMP", .files = LIST("libomp.", "libomp-"), OPENMP },
	{ "GNU OpenMP", .files = LIST("libgomp.", "libgomp-"), OPENMP },
	/* NumPy loads one of these into every program. */
	{ "OpenBLAS", VARIABLES({ "OPENBLAS_NUM_THREADS", VARIABLE_OUTRANKS },
	    { "OPENBLAS_DEFAULT_NUM_THREADS", VARIABLE_OUTRANKS },
	    { "GOTO_NUM_THREADS", VARIABLE_OUTRANKS },
	    /* 2^22 cycles are under 2 ms. By default, idle threads spin for about 100 ms. */
	    { "OPENBLAS_THREAD_TIMEOUT", VARIABLE_SPIN_BOUND, .value = "22" }),
	  .files = LIST("libopenblas", "libscipy_openblas"), .variable = "OMP_NUM_THREADS",
	  .overrides = LIST("OPENBLAS_NUM_THREADS", "OPENBLAS_DEFAULT_NUM_THREADS",
			    "GOTO_NUM_THREADS"),
	  .api = "openblas_set_num_threads()" },
	{ "BLIS", VARIABLES({ "BLIS_NUM_THREADS", VARIABLE_OUTRANKS },
	    { "BLIS_NT", VARIABLE_OUTRANKS }),
	  .files = LIST("libblis"), .variable = "OMP_NUM_THREADS", .serial_by_default = true,
	  .overrides = LIST("BLIS_JC_NT", "BLIS_IC_NT", "BLIS_JR_NT", "BLIS_IR_NT",
			    "BLIS_NUM_THREADS", "BLIS_NT"),
	  .api = "bli_thread_set_num_threads()" },
	{ "vLLM", VARIABLES({ "VLLM_CPU_OMP_THREADS_BIND", VARIABLE_WORKER_CPUS },
	    { "CPU_VISIBLE_MEMORY_NODES", VARIABLE_NODES }) },
	{ "SGLang", VARIABLES({ "SGLANG_CPU_OMP_THREADS_BIND", VARIABLE_WORKER_CPUS }) },
	{ "joblib", VARIABLES({ "LOKY_MAX_CPU_COUNT", VARIABLE_CPUS, .of_job = true,
	      .repeats_mask = true }) },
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
		STRINGS_FOREACH(file, runtime->files)
			if (**file == '/' ? strstr(path, *file) : startswith(name, *file))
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

const RuntimeVariable *runtime_variable_named(const char *name)
{
	const RuntimeVariable *variable;

	for (size_t i = 0; (variable = runtime_variable(i)) && !streq(variable->name, name); i++)
		;
	return variable;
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
