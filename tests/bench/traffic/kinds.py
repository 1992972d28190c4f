"""The kinds of job: a model in a runtime, and the installation that it needs.

A request takes 10 to 60 ms on two cores, so that a few seconds give many samples.
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import weights
from environments import POOLS, SMALL, WHEELS, Environment
from workloads import MINILM, MINILM_ONNX, SMOLLM, Serve, Setup, minilm_ort, minilm_torch

# Each operation of a small model multiplies ROWS x WIDTH by WIDTH x WIDTH: 10 to 20 microseconds.
SMALL_OPERATIONS, ROWS, WIDTH = 100, 32, 128


def ct2_encoder(setup: Setup) -> Serve:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "runtimes/jobs"))
    from ct2_encoder import load

    return load(tempfile.mkdtemp(), sentences=2)


def numpy_product(setup: Setup) -> Serve:
    import numpy

    x = numpy.ones((1024, 1024), numpy.float32)
    return partial(numpy.matmul, x, x)


def table_of_numbers(rows: int):
    import numpy

    return numpy.random.default_rng(0).random((rows, 32), numpy.float32)


def xgboost_trees(setup: Setup) -> Serve:
    import xgboost

    rows = table_of_numbers(5000)
    booster = xgboost.train({"max_depth": 8}, xgboost.DMatrix(rows, rows.sum(1)), 100)
    return partial(booster.inplace_predict, rows)


def sklearn_trees(setup: Setup) -> Serve:
    """Each of its 100 trees is a short parallel region, so it depends on OpenMP's spinning."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    rows = table_of_numbers(4000)
    return partial(HistGradientBoostingRegressor().fit(rows, rows.sum(1)).predict, rows)


def jax_layers(setup: Setup) -> Serve:
    import jax

    def layers(x: jax.Array, weight: jax.Array) -> jax.Array:
        for _ in range(12):
            x = jax.nn.gelu(x @ weight)
        return x

    model, arguments = jax.jit(layers), (jax.numpy.ones((128, 768)), jax.numpy.eye(768))
    return lambda: model(*arguments).block_until_ready()


def small_torch(setup: Setup) -> Serve:
    import torch

    torch.set_grad_enabled(False)
    first, weight = torch.ones(ROWS, WIDTH), torch.eye(WIDTH)

    def serve() -> None:
        x = first
        for _ in range(SMALL_OPERATIONS):
            x = torch.mm(x, weight)

    return serve


def small_ort(setup: Setup) -> Serve:
    import numpy
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    names = [f"x{i}" for i in range(SMALL_OPERATIONS + 1)]
    nodes = [helper.make_node("MatMul", [x, "w"], [y]) for x, y in zip(names, names[1:])]
    first, last = (
        helper.make_tensor_value_info(names[i], TensorProto.FLOAT, (ROWS, WIDTH)) for i in (0, -1)
    )
    weight = numpy_helper.from_array(numpy.eye(WIDTH, dtype=numpy.float32), "w")
    graph = helper.make_graph(nodes, "chain", [first], [last], [weight])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return partial(session.run, None, {names[0]: numpy.ones((ROWS, WIDTH), numpy.float32)})


@dataclass(frozen=True)
class Kind:
    title: str
    load: Callable[[Setup], Serve] | None  # None for llama-server, which is a server already
    model: str = ""
    environment: Environment | None = None  # None for that of models/run
    tokens: int = 48  # in a request to MiniLM, or in a prompt

    def install(self) -> None:
        if self.model:
            weights.prepare(self.model)
        if self.environment:
            self.environment.install()

    @property
    def python(self) -> Path:
        return self.environment.prefix / "bin/python" if self.environment else Path(sys.executable)


KINDS = {
    "onnxruntime": Kind("ONNX Runtime", minilm_ort, MINILM_ONNX),
    "onnxruntime-long": Kind("ONNX Runtime", minilm_ort, MINILM_ONNX, tokens=96),
    "pytorch-libomp": Kind("PyTorch", minilm_torch, MINILM),
    "pytorch-libgomp": Kind("PyTorch", minilm_torch, MINILM, POOLS),
    "llama-server": Kind("llama.cpp", None, SMOLLM, tokens=2),
    "ctranslate2": Kind("CTranslate2", ct2_encoder, environment=WHEELS),
    "numpy": Kind("NumPy", numpy_product, environment=WHEELS),
    "xgboost": Kind("XGBoost", xgboost_trees, environment=SMALL),
    "scikit-learn": Kind("scikit-learn", sklearn_trees, environment=POOLS),
    "jax": Kind("JAX", jax_layers, environment=POOLS),
    "small-pytorch-libomp": Kind("PyTorch", small_torch),
    "small-pytorch-libgomp": Kind("PyTorch", small_torch, environment=POOLS),
    "small-onnxruntime": Kind("ONNX Runtime", small_ort, environment=WHEELS),
}
