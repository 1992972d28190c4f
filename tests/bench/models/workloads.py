"""The models. Each loader keeps its runtime's defaults, and returns what serves one request."""

import atexit
import contextlib
import gc
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

Serve = Callable[[], object]
MODELS = Path(os.environ["BENCH_MODELS"])
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"
DISTILGPT2 = "distilbert/distilgpt2"
WHISPER = "openai/whisper-tiny"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
SPEECHT5 = "microsoft/speecht5_tts"
TOKENS = list(range(1000, 1128))
GUNICORN_WORKERS = 2


@dataclass(frozen=True)
class Setup:
    dtype: str = "fp32"
    threads: int = 0  # only the hand sweep sets a count, through the runtime's own interface
    start: Callable[..., subprocess.Popen] = subprocess.Popen  # for a server
    tokens: int = len(TOKENS)  # in a request to MiniLM
    spin: bool = True  # ONNX Runtime has no variable for this


def folder(name: str) -> Path:
    return MODELS / name.replace("/", "--")


def torch_model(kind: str, name: str, setup: Setup):
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    if setup.threads:
        torch.set_num_threads(setup.threads)
    precision = {"fp32": torch.float32, "bf16": torch.bfloat16}[setup.dtype]
    return torch, getattr(transformers, kind).from_pretrained(folder(name), dtype=precision).eval()


def minilm_torch(setup: Setup) -> Serve:
    torch, model = torch_model("BertModel", MINILM, setup)
    return partial(model, torch.tensor([TOKENS[:setup.tokens]]))


def sentence(setup: Setup) -> dict:
    import numpy

    ids = numpy.array([TOKENS[:setup.tokens]], dtype=numpy.int64)
    return {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def minilm_ort(setup: Setup) -> Serve:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = setup.threads
    if not setup.spin:
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(folder(MINILM_ONNX) / "onnx/model.onnx", options)
    return partial(session.run, None, sentence(setup))


def minilm_openvino(setup: Setup) -> Serve:
    # Importing the converter would report the import to its makers.
    sys.modules["openvino.tools.ovc"] = None
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    if setup.threads:
        settings["INFERENCE_NUM_THREADS"] = str(setup.threads)
    model = openvino.Core().compile_model(folder(MINILM_ONNX) / "onnx/model.onnx", "CPU", settings)
    return partial(model, sentence(setup))


def distilgpt2(setup: Setup) -> Serve:
    torch, model = torch_model("GPT2LMHeadModel", DISTILGPT2, setup)

    def tokens():
        while True:
            ids, past = torch.tensor([TOKENS[:1]]), None
            for _ in range(64):
                output = model(ids, cache=past, use_cache=True)
                ids, past = output.logits[:, -1:].argmax(-1), output.cache
                yield

    return partial(next, tokens())


def whisper(setup: Setup) -> Serve:
    torch, model = torch_model("WhisperForConditionalGeneration", WHISPER, setup)
    audio = torch.randn(1, model.config.num_mel_bins, 3000, dtype=model.dtype)

    def transcribe():
        heard, past = model.get_encoder()(audio), None
        ids = torch.tensor([[model.config.decoder_start_token_id]])
        for _ in range(8):
            output = model(encoder_outputs=heard, decoder_input_ids=ids, cache=past)
            ids, past = output.logits[:, -1:].argmax(-1), output.cache

    return transcribe


def speecht5(setup: Setup) -> Serve:
    torch, model = torch_model("SpeechT5ForTextToSpeech", SPEECHT5, setup)
    text = torch.arange(4, 12).unsqueeze(0)
    speaker = torch.ones(1, model.config.speaker_embedding_dim, dtype=model.dtype)
    # A fixed length, so that the work does not depend on the weights: 8 steps, 16 frames.
    return partial(model.generate_speech, text, speaker, minlenratio=2, maxlenratio=2)


def post(path: Path, url: str, body: str = "") -> dict:
    connection = http.client.HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.connect(str(path))
        connection.request("POST", url, body)
        return json.load(connection.getresponse())


def wait_until(ready: Callable[[], bool], server: subprocess.Popen) -> None:
    atexit.register(server.terminate)
    while server.poll() is None:
        with contextlib.suppress(OSError):
            if ready():
                return
        time.sleep(0.1)
    sys.exit(f"{server.args!r} has ended")


def llama(setup: Setup) -> Serve:
    path = Path(tempfile.mkdtemp(), "llama.sock")
    command = [Path(sys.executable).with_name("llama-server"), "-m", folder(SMOLLM) / "q8_0.gguf"]
    command += ["--host", path, "-c", "256", "-np", "1", "--cache-ram", "0", "--log-disable"]
    server = setup.start(command + ["-t", str(setup.threads)] * bool(setup.threads))
    body = json.dumps({"prompt": TOKENS[:1], "n_predict": 8, "ignore_eos": True, "temperature": 0})

    def complete() -> bool:
        if post(path, "/completion", body).get("tokens_predicted") != 8:
            raise ConnectionError("llama-server is not ready")
        return True

    wait_until(complete, server)
    return complete


def ollama(setup: Setup) -> Serve:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "runtimes/jobs"))
    import ollama_server

    prefix, model = os.environ["BENCH_OLLAMA"], folder(SMOLLM) / "q8_0.gguf"
    return partial(ollama_server.start(prefix, model, 8, setup.threads, setup.start), "Once")


def gunicorn(setup: Setup) -> Serve:
    home = Path(tempfile.mkdtemp())
    command = [Path(sys.executable).with_name("gunicorn"), "--workers", str(GUNICORN_WORKERS)]
    # A worker that was stopped for long must not count as hung.
    command += ["--timeout", "0", "--bind", f"unix:{home}/socket", "wsgi"]
    env = os.environ | {"BENCH_READY": str(home), "HOME": str(home), "XDG_RUNTIME_DIR": str(home)}
    server = setup.start(command, env=env, cwd=Path(__file__).parent)
    wait_until(lambda: len(list(home.glob("*.ready"))) == GUNICORN_WORKERS, server)
    return partial(post, home / "socket", "/")


@dataclass(frozen=True)
class Workload:
    load: Callable[[Setup], Serve]
    model: str
    request: str
    probe_class: str = ""  # of a PyTorch model, whose precision can be chosen
    dtype: str = "fp32"
    server: bool = False
    workers: int = 1
    clients: int = 1

    def loaded(self, setup: Setup) -> Serve:
        """Python's collector would slow the load, and add long pauses to a few requests."""
        gc.disable()
        serve = self.load(setup)
        serve()
        gc.freeze()
        gc.enable()
        return serve


WORKLOADS = {
    "minilm-pytorch": Workload(minilm_torch, MINILM, "128 tokens encoded", "encoder"),
    "minilm-onnxruntime": Workload(minilm_ort, MINILM_ONNX, "128 tokens encoded"),
    "minilm-openvino": Workload(minilm_openvino, MINILM_ONNX, "128 tokens encoded"),
    "distilgpt2": Workload(distilgpt2, DISTILGPT2, "1 token decoded", "decode"),
    "whisper-tiny": Workload(whisper, WHISPER, "30 s of audio, 8 tokens", "batch"),
    "speecht5-fp32": Workload(speecht5, SPEECHT5, "16 spectrogram frames", "decode"),
    "speecht5-bf16": Workload(speecht5, SPEECHT5, "16 spectrogram frames", "decode", "bf16"),
    "llama.cpp": Workload(llama, SMOLLM, "8 tokens decoded, Q8_0", server=True),
    "ollama": Workload(ollama, SMOLLM, "8 tokens decoded, Q8_0", server=True),
    "gunicorn": Workload(
        gunicorn,
        MINILM,
        "128 tokens encoded",
        "encoder",
        server=True,
        workers=GUNICORN_WORKERS,
        clients=2 * GUNICORN_WORKERS,
    ),
}
BATCH_JOB = "minilm-onnxruntime"
