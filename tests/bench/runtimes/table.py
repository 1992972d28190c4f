"""Each runtime, its job, and what docs/runtimes.md says that it obeys."""

from dataclasses import dataclass, field

import environments as env


@dataclass(frozen=True)
class Runtime:
    """In commands and settings, @prefix, @jobs and @scratch stand for those folders."""

    name: str
    environment: env.Environment
    package: str  # whose version is reported
    command: str
    obeys: str | None = None  # the variable that gives it its count
    follows_mask: bool = False  # with no variable, it has one thread at most for each of its CPUs
    outranked_by: tuple[str, ...] = ()  # variables that numapin must lower
    remedy: str = ""  # arguments that give it the count, with --expand
    prepare: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    ready: str = "working"


OMP = "OMP_NUM_THREADS"
ORT = "ORT_INTRA_OP_NUM_THREADS"
PYTHON = "@prefix/bin/python @jobs/"
SGEMM = "python3 @jobs/sgemm.py @prefix/lib/"
ONNX = PYTHON + "onnx_model.py "
OPENCL = PYTHON + "opencl_kernel.py"
OWN_PLATFORM = {"OCL_ICD_VENDORS": "@prefix/etc/OpenCL/vendors"}
GGUF = PYTHON + "write_gguf.py @scratch/model.gguf"
JULIA = "@prefix/bin/julia --startup-file=no "
JULIA_DEPOT = {"JULIA_DEPOT_PATH": "@scratch:"}

RUNTIMES = [
    Runtime("onednn", env.OPENMP, "onednn", SGEMM + "libdnnl.so", OMP, follows_mask=True),
    Runtime(
        "pytorch", env.TORCH, "pytorch", PYTHON + "torch_encoder.py", OMP,
        follows_mask=True, outranked_by=("MKL_NUM_THREADS",),
    ),
    Runtime(
        "mkl", env.TORCH, "mkl", SGEMM + "libmkl_rt.so", OMP,
        follows_mask=True, outranked_by=("MKL_NUM_THREADS",),
    ),
    Runtime(
        "openblas", env.PTHREADS, "libopenblas", SGEMM + "libopenblas.so.0", OMP,
        follows_mask=True,
        outranked_by=("OPENBLAS_NUM_THREADS", "OPENBLAS_DEFAULT_NUM_THREADS", "GOTO_NUM_THREADS"),
    ),
    Runtime(
        "blis", env.PTHREADS, "blis", SGEMM + "libblis.so", OMP,
        outranked_by=("BLIS_NUM_THREADS", "BLIS_NT"),
    ),
    Runtime("ctranslate2", env.WHEELS, "ctranslate2", PYTHON + "ct2_encoder.py @scratch", OMP),
    Runtime("onnxruntime", env.WHEELS, "onnxruntime", ONNX + "onnxruntime", ORT),
    Runtime(
        "onnxruntime-old", env.OLD_ORT, "onnxruntime", ONNX + "onnxruntime", remedy="{threads}"
    ),
    Runtime(
        "llama-cli", env.LLAMA, "llama.cpp",
        "@prefix/bin/llama-cli -m @scratch/model.gguf --temp 0 --simple-io -st -p go -n 4000",
        "LLAMA_ARG_THREADS", prepare=GGUF,
    ),
    Runtime(
        "llama-bench", env.LLAMA, "llama.cpp",
        "@prefix/bin/llama-bench -m @scratch/model.gguf -p 0 -n 256 -r 100 --progress",
        remedy="-t {threads}", prepare=GGUF, ready="generation run 1/",
    ),
    Runtime(
        "tensorflow", env.TENSORFLOW, "tensorflow_cpu", PYTHON + "tf_graph.py 1",
        "TF_NUM_INTRAOP_THREADS", follows_mask=True,
    ),
    Runtime(
        "tensorflow-branches", env.TENSORFLOW, "tensorflow_cpu", PYTHON + "tf_graph.py 4",
        "TF_NUM_INTRAOP_THREADS", follows_mask=True,
    ),
    Runtime("pocl", env.POCL, "pocl-core", OPENCL, "POCL_CPU_MAX_CU_COUNT", settings=OWN_PLATFORM),
    Runtime(
        "intel-opencl", env.INTEL_OPENCL, "intel-opencl-rt", OPENCL, "DPCPP_CPU_NUM_CUS",
        settings=OWN_PLATFORM,
    ),
    Runtime(
        "julia-blas", env.JULIA, "julia", JULIA + "@jobs/work.jl blas", OMP, settings=JULIA_DEPOT
    ),
    Runtime(
        "julia-threads", env.JULIA, "julia", JULIA + "-t auto @jobs/work.jl threads",
        "JULIA_CPU_THREADS", settings=JULIA_DEPOT,
    ),
    *(
        Runtime(
            f"numba-{layer}", env.POCL, "numba", PYTHON + f"numba_loop.py {layer}",
            "NUMBA_NUM_THREADS", follows_mask=True,
        )
        for layer in ("tbb", "omp", "workqueue")
    ),
    Runtime(
        "rayon", env.WHEELS, "tokenizers", PYTHON + "rayon_tokenizer.py", "RAYON_NUM_THREADS",
        follows_mask=True,
    ),
    Runtime(
        "openvino", env.WHEELS, "openvino", ONNX + "openvino", follows_mask=True, remedy="{threads}"
    ),
    Runtime(
        "onetbb", env.POCL, "tbb", "@scratch/tbb_loop", follows_mask=True, remedy="{threads}",
        prepare="c++ -std=c++17 -o @scratch/tbb_loop @jobs/tbb_loop.cpp -I@prefix/include"
        " -L@prefix/lib -Wl,-rpath,@prefix/lib -ltbb",
    ),
]
