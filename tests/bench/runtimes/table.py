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
    serial_by_default: bool = False
    follows_lease: bool = False  # a hook changes its count
    leaves_mask: bool = False  # with no count, it binds threads to CPUs that are not its own
    outranked_by: tuple[str, ...] = ()  # variables that numapin must lower
    remedy: str = ""  # the command that takes its count from --expand
    api: str = ""  # through which the remedy passes it on, as doctor must call it
    crowded_by: tuple[str, ...] = ()  # variables that give it too many, beside those it obeys
    narrow: bool = True  # it has too many only once they are put on one CPU
    escapes: bool = False  # it leaves that CPU at once, so only its workers can be oversubscribed
    cases: dict[str, int] = field(default_factory=dict)  # options and busy threads, and no others
    prepare: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    ready: str = "working"
    only_advice: bool = False  # no launch can give it a count
    hops: bool = False  # its work moves between threads, so it is watched in shorter slices


OMP = ("OMP_NUM_THREADS",)
PYTHON = "@prefix/bin/python @jobs/"
SGEMM = "python3 @jobs/sgemm.py @prefix/lib/"
ORT = PYTHON + "onnx_model.py onnxruntime"
ORT_COUNT = ("ORT_INTRA_OP_NUM_THREADS",)
ORT_HABITS = {"leaves_mask": True, "follows_lease": True}
OPENVINO = PYTHON + "onnx_model.py openvino"
OPENCL = PYTHON + "opencl_kernel.py"
OWN_PLATFORM = {"OCL_ICD_VENDORS": "@prefix/etc/OpenCL/vendors"}
GGUF = PYTHON + "write_gguf.py @scratch/model.gguf"
LLAMA_BENCH = "@prefix/bin/llama-bench -m @scratch/model.gguf -p 0 -n 256 -r 100 --progress"
OLLAMA = PYTHON + "ollama_server.py @prefix @scratch/model.gguf"
LLAMA_PYTHON = PYTHON + "llama_prompt.py @scratch/model.gguf"
POOL = PYTHON + "pool.py "
JULIA = "@prefix/bin/julia --startup-file=no "
JULIA_DEPOT = {"JULIA_DEPOT_PATH": "@scratch:"}

RUNTIMES = [
    Runtime("onednn", env.OPENMP, "onednn", SGEMM + "libdnnl.so", OMP, follows_mask=True),
    Runtime(
        "pytorch", env.TORCH, "pytorch", PYTHON + "torch_encoder.py", OMP,
        follows_mask=True, follows_lease=True, outranked_by=("MKL_NUM_THREADS",),
    ),
    Runtime(
        "pytorch-libgomp", env.POOLS, "torch", PYTHON + "torch_encoder.py", OMP,
        follows_mask=True, follows_lease=True, outranked_by=("MKL_NUM_THREADS",),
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
        serial_by_default=True, outranked_by=("BLIS_NUM_THREADS", "BLIS_NT"),
    ),
    Runtime("ctranslate2", env.WHEELS, "ctranslate2", PYTHON + "ct2_encoder.py @scratch", OMP),
    *(
        Runtime(name, environment, "onnxruntime", ORT, ORT_COUNT, **ORT_HABITS)
        for name, environment in {"onnxruntime": env.WHEELS, "ort-1.29": env.ORT["1.29"]}.items()
    ),
    *(
        Runtime(
            f"ort-{release}", env.ORT[release], "onnxruntime", ORT,
            remedy=ORT + " {threads}", api="intra_op_num_threads", **ORT_HABITS,
        )
        for release in ("1.28", "1.24", "1.20")
    ),
    Runtime(
        "llama-cli", env.LLAMA, "llama.cpp",
        "@prefix/bin/llama-cli -m @scratch/model.gguf --temp 0 --simple-io -st -p go -n 4000",
        ("LLAMA_ARG_THREADS",), follows_lease=True, prepare=GGUF,
    ),
    Runtime(
        "llama-bench", env.LLAMA, "llama.cpp", LLAMA_BENCH, follows_lease=True,
        remedy=LLAMA_BENCH + " -t {threads}", api="-t", prepare=GGUF, ready="generation run 1/",
    ),
    Runtime(
        "ollama", env.OLLAMA, "ollama", OLLAMA, remedy=OLLAMA + " {threads}", api="num_thread",
        follows_lease=True, prepare=GGUF, hops=True,
    ),
    Runtime(
        "llama-cpp-python", env.LLAMA_PYTHON, "llama-cpp-python",
        LLAMA_PYTHON, remedy=LLAMA_PYTHON + " {threads}", api="n_threads_batch",
        follows_lease=True, prepare=GGUF,
    ),
    Runtime(
        "whisper.cpp", env.WHISPER, "whisper.cpp", "@prefix/bin/whisper-bench -w 2 -t 2",
        follows_lease=True, ready="",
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
        follows_mask=True, outranked_by=("JULIA_NUM_THREADS",), crowded_by=("JULIA_NUM_THREADS",),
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
        follows_mask=True, follows_lease=True, remedy=OPENVINO + " {threads}",
        escapes=True,
    ),
    Runtime(
        "onetbb", env.POCL, "tbb", "@scratch/tbb_loop",
        follows_mask=True, remedy="@scratch/tbb_loop {threads}",
        api="max_allowed_parallelism",
        prepare="c++ -std=c++17 -o @scratch/tbb_loop @jobs/tbb_loop.cpp -I@prefix/include"
        " -L@prefix/lib -Wl,-rpath,@prefix/lib -ltbb",
    ),
    Runtime(
        "numexpr", env.POOLS, "numexpr", PYTHON + "numexpr_loop.py", ("NUMEXPR_NUM_THREADS",)
    ),
    Runtime(
        "xgboost", env.SMALL, "xgboost_cpu", PYTHON + "xgboost_trees.py",
        cases={"--workers 2": 2}, crowded_by=OMP, narrow=False,
    ),
    Runtime(
        "litert", env.SMALL, "ai_edge_litert", PYTHON + "litert_model.py",
        remedy=PYTHON + "litert_model.py {threads}", api="num_threads",
    ),
    Runtime(
        "ncnn", env.SMALL, "ncnn", PYTHON + "ncnn_model.py",
        remedy=PYTHON + "ncnn_model.py {threads}", api="opt.num_threads",
    ),
    Runtime(
        "tesseract", env.TESSERACT, "tesseract", PYTHON + "tesseract_pages.py @prefix @scratch",
        narrow=False, only_advice=True,
    ),
    Runtime("jax", env.POOLS, "jax", PYTHON + "jax_product.py", cases={"--workers 2": 1}),
    Runtime(
        "multiprocessing", env.PYTHON, "python", POOL + "multiprocessing", cases={"--cores 1": 1},
        remedy=POOL + "multiprocessing {threads}",
    ),
    # Two workers each, of which every one would take both cores.
    Runtime(
        "joblib", env.POOLS, "joblib", POOL + "joblib", cases={"": 2, "--cores 1": 1},
        crowded_by=("OPENBLAS_NUM_THREADS",), narrow=False,
    ),
    *(
        Runtime(name, env.POOLS, package, POOL + name, cases={"": 2}, crowded_by=OMP, narrow=False)
        for name, package in {"ray": "ray", "torchrun": "torch", "gunicorn": "gunicorn"}.items()
    ),
    Runtime(
        "openvino-workers", env.WHEELS, "openvino", POOL + "openvino",
        cases={"": 2, "--workers 2": 2}, narrow=False,
        remedy=POOL + "openvino {threads}", api="INFERENCE_NUM_THREADS",
    ),
]
