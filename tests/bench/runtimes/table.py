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
    obeys: tuple[str, ...] = ()  # the variables that together give it its count
    follows_mask: bool = False  # with no variable, it has at most a thread for each of its CPUs
    leaves_mask: bool = False  # with no count, it binds threads to CPUs that are not its own
    outranked_by: tuple[str, ...] = ()  # variables that numapin must lower
    remedy: str = ""  # the command that takes its count from --expand
    prepare: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    ready: str = "working"


OMP = ("OMP_NUM_THREADS",)
PYTHON = "@prefix/bin/python @jobs/"
SGEMM = "python3 @jobs/sgemm.py @prefix/lib/"
ORT = PYTHON + "onnx_model.py onnxruntime"
ORT_COUNT = ("ORT_INTRA_OP_NUM_THREADS",)
OPENVINO = PYTHON + "onnx_model.py openvino"
OPENCL = PYTHON + "opencl_kernel.py"
OWN_PLATFORM = {"OCL_ICD_VENDORS": "@prefix/etc/OpenCL/vendors"}
GGUF = PYTHON + "write_gguf.py @scratch/model.gguf"
LLAMA_BENCH = "@prefix/bin/llama-bench -m @scratch/model.gguf -p 0 -n 256 -r 100 --progress"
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
    *(
        Runtime(name, environment, "onnxruntime", ORT, ORT_COUNT, leaves_mask=True)
        for name, environment in {"onnxruntime": env.WHEELS, "ort-1.29": env.ORT["1.29"]}.items()
    ),
    *(
        Runtime(
            f"ort-{release}", env.ORT[release], "onnxruntime", ORT,
            leaves_mask=True, remedy=ORT + " {threads}",
        )
        for release in ("1.28", "1.24")
    ),
    Runtime(
        "llama-cli", env.LLAMA, "llama.cpp",
        "@prefix/bin/llama-cli -m @scratch/model.gguf --temp 0 --simple-io -st -p go -n 4000",
        ("LLAMA_ARG_THREADS",), prepare=GGUF,
    ),
    Runtime(
        "llama-bench", env.LLAMA, "llama.cpp", LLAMA_BENCH,
        remedy=LLAMA_BENCH + " -t {threads}", prepare=GGUF, ready="generation run 1/",
    ),
    # TensorFlow chooses between the two by the CPU's maker and model.
    *(
        Runtime(
            f"tensorflow-{kernels}", env.TENSORFLOW, "tensorflow_cpu", PYTHON + "tf_graph.py",
            ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
            follows_mask=True, settings={"TF_ENABLE_ONEDNN_OPTS": switch},
        )
        for kernels, switch in (("eigen", "0"), ("onednn", "1"))
    ),
    Runtime(
        "pocl", env.POCL, "pocl-core", OPENCL, ("POCL_CPU_MAX_CU_COUNT",), settings=OWN_PLATFORM
    ),
    # It reads DPCPP_CPU_NUM_CUS, but has two threads at least, so only its mask is judged.
    Runtime("intel-opencl", env.INTEL_OPENCL, "intel-opencl-rt", OPENCL, settings=OWN_PLATFORM),
    Runtime(
        "julia-blas", env.JULIA, "julia", JULIA + "@jobs/work.jl blas", OMP,
        follows_mask=True, settings=JULIA_DEPOT,
    ),
    Runtime(
        "julia-threads", env.JULIA, "julia", JULIA + "@jobs/work.jl threads",
        follows_mask=True, outranked_by=("JULIA_NUM_THREADS",),
        remedy=JULIA + "-t {threads} @jobs/work.jl threads",
        settings=JULIA_DEPOT | {"JULIA_NUM_THREADS": "auto"},
    ),
    *(
        Runtime(
            f"numba-{layer}", env.POCL, "numba", PYTHON + f"numba_loop.py {layer}",
            ("NUMBA_NUM_THREADS",), follows_mask=True,
        )
        for layer in ("tbb", "omp", "workqueue")
    ),
    Runtime(
        "rayon", env.RAYON, "tokenizers", PYTHON + "rayon_tokenizer.py", ("RAYON_NUM_THREADS",),
        follows_mask=True,
    ),
    Runtime(
        "openvino", env.WHEELS, "openvino", OPENVINO,
        follows_mask=True, remedy=OPENVINO + " {threads}",
    ),
    Runtime(
        "onetbb", env.POCL, "tbb", "@scratch/tbb_loop",
        follows_mask=True, remedy="@scratch/tbb_loop {threads}",
        prepare="c++ -std=c++17 -o @scratch/tbb_loop @jobs/tbb_loop.cpp -I@prefix/include"
        " -L@prefix/lib -Wl,-rpath,@prefix/lib -ltbb",
    ),
]
