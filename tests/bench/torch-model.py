"""torch-model.py encoder|decoder: times a PyTorch model with random weights in NUMAPIN_DTYPE."""

import os
import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch.nn import functional

DTYPE = torch.bfloat16 if os.environ.get("NUMAPIN_DTYPE") == "bf16" else torch.float32
SECONDS = 0.4


def encoder() -> Callable[[], object]:
    """One BERT-base layer, on a request of 64 tokens."""
    layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, batch_first=True).to(DTYPE).eval()
    request = torch.randn(1, 64, 768).to(DTYPE)
    return lambda: layer(request)


def decoder() -> Callable[[], object]:
    """One token at a time against a cache, through more weights than a CPU's caches hold."""
    width, heads = 1024, 16
    shapes = ((3 * width, width), (width, width), (4 * width, width), (width, 4 * width))
    first = [(torch.rand(shape) - 0.5).mul(0.03).to(DTYPE) for shape in shapes]
    layers = [[weights.clone() for weights in first] for _ in range(6)]
    caches = torch.randn(len(layers), 2, 1, heads, 64, width // heads).to(DTYPE)
    token = torch.randn(1, width).to(DTYPE)

    def step() -> torch.Tensor:
        x = token
        for (qkv, out, up, down), (keys, values) in zip(layers, caches):
            query, key, value = functional.linear(x, qkv).view(3, 1, heads, 1, -1)
            keys[:, :, -1:], values[:, :, -1:] = key, value
            attended = functional.scaled_dot_product_attention(query, keys, values)
            x = functional.layer_norm(x + functional.linear(attended.view(1, -1), out), (width,))
            x = x + functional.linear(functional.gelu(functional.linear(x, up)), down)
        return x

    return step


def main() -> None:
    step = {"encoder": encoder, "decoder": decoder}[sys.argv[1]]()
    step()
    times: list[float] = []
    while sum(times) < SECONDS:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    print(f"{torch.get_num_threads()} threads, {DTYPE}: {1e3 * statistics.median(times):.3f} ms")


if __name__ == "__main__":
    with torch.inference_mode():
        main()
