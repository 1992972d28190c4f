"""torch_operations.py FILE [SECONDS COUNTS [compiled]]: operations of ATen, MKL and oneDNN.

With FILE alone it saves their results. Else it prints "ready", and has three threads compare theirs
for that long, and until each has seen so many different thread counts. "compiled" adds untested
code, and then they must see only the highest.
"""

import concurrent.futures
import sys
import time

# First, since its wheel brings an OpenMP runtime of its own. Loading it ends no following.
import sklearn.cluster

import numpy
import torch
from inside import count_reader
from torch import linalg, nn
from torch.nn import functional

torch.manual_seed(0)
A, B = torch.randn(2, 256, 256) / 16
POSITIVE = A @ A.T + torch.eye(256)
LONG = torch.randn(300_000)
INDEX = torch.randint(0, 1000, (300_000,))
IMAGES, KERNELS = torch.randn(4, 16, 32, 32), torch.randn(16, 16, 3, 3) / 12
TOKENS = torch.randn(4, 48, 128)
LSTM, GRU = nn.LSTM(128, 128), nn.GRU(128, 128)
ENCODER = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True).eval()
POINTS = numpy.concatenate([A.numpy().reshape(-1, 8) + 9 * i for i in range(4)]).astype(float)


def gradient(function, *inputs):
    inputs = [tensor.clone().requires_grad_() for tensor in inputs]
    with torch.enable_grad():
        function(*inputs).square().mean().backward()
    return torch.cat([tensor.grad.flatten() for tensor in inputs]) * 1000


def fused(long, matrix):
    return torch.cat([(long.sin() * 2).mean()[None], (matrix @ matrix).softmax(1).amax(0)])


def clusters():
    means = sklearn.cluster.KMeans(4, init=POINTS[:: len(POINTS) // 4], n_init=1).fit(POINTS)
    return torch.tensor(means.cluster_centers_)


OPERATIONS = {
    "sum": lambda: LONG.double().sum(),
    "variance": lambda: LONG.var(),
    "column sums": lambda: LONG.view(3000, 100).sum(0) / 50,
    "cumsum": lambda: LONG.view(300, 1000).cumsum(1),
    "argmax": lambda: LONG.argmax(),
    "exp": lambda: LONG.exp(),
    "nonzero": lambda: (LONG > 1).nonzero(),
    "masked_select": lambda: LONG[LONG > 0],
    "scatter_add": lambda: torch.zeros(1000, 100).scatter_add(
        0, INDEX[:3000, None].expand(-1, 100), LONG.view(3000, 100)
    ),
    "index_add": lambda: torch.zeros(1000, 100).index_add(0, INDEX[:3000], LONG.view(3000, 100)),
    "index_put": lambda: torch.zeros(1000).index_put((INDEX,), LONG, accumulate=True) / 10,
    "sort": lambda: INDEX.sort().values,
    "topk": lambda: LONG.view(300, 1000).topk(5).values,
    "unique": lambda: INDEX.unique(return_counts=True)[1],
    "histogram": lambda: torch.histogram(LONG, 64).hist,
    "embedding_bag": lambda: functional.embedding_bag(INDEX[:8000].view(500, 16) % 256, A),
    "softmax": lambda: LONG.view(300, 1000).softmax(1) * 100,
    "layer_norm backward": lambda: gradient(
        lambda x, w: functional.layer_norm(x, (128,), w), TOKENS, LONG[:128]
    ),
    "batch_norm": lambda: functional.batch_norm(
        IMAGES.contiguous(memory_format=torch.channels_last), None, None, training=True
    ),
    "attention": lambda: functional.scaled_dot_product_attention(IMAGES, IMAGES, IMAGES),
    "encoder": lambda: ENCODER(TOKENS),
    "mm": lambda: A @ B,
    "bmm": lambda: TOKENS @ TOKENS.mT / 10,
    "mv": lambda: LONG.view(300, 1000) @ LONG[:1000] / 30,
    "solve": lambda: linalg.solve(POSITIVE, B),
    "cholesky": lambda: linalg.cholesky(POSITIVE),
    "qr": lambda: linalg.qr(POSITIVE).R.abs(),
    "eigvalsh": lambda: linalg.eigvalsh(POSITIVE),
    "fft": lambda: torch.fft.fft2(A).abs() / 16,
    "convolution": lambda: functional.conv2d(IMAGES, KERNELS),
    "convolution backward": lambda: gradient(functional.conv2d, IMAGES, KERNELS),
    "transposed convolution": lambda: functional.conv_transpose2d(IMAGES, KERNELS),
    "oneDNN linear": lambda: functional.linear(A.to_mkldnn(), B.to_mkldnn()).to_dense(),
    "oneDNN pooling": lambda: functional.max_pool2d(IMAGES.to_mkldnn(), 2).to_dense(),
    "LSTM": lambda: LSTM(TOKENS)[0],
    "GRU": lambda: GRU(TOKENS)[0],
    "fused": lambda: fused(LONG, A),
    "scikit-learn": clusters,
}


@torch.no_grad()
def compare(real_count, expected: dict, seconds: float, counts_wanted: int) -> int:
    own, counts, done, end = torch.get_num_threads(), set(), 0, time.monotonic() + seconds
    while not done or time.monotonic() < end or len(counts) < counts_wanted:
        for name, operation in OPERATIONS.items():
            torch.testing.assert_close(
                operation(), expected[name], rtol=1e-4, atol=1e-4, msg=lambda why: f"{name}: {why}"
            )
            assert torch.get_num_threads() == own
            counts.add(real_count())
            done += 1
    assert len(counts) == counts_wanted and max(counts) == own, counts
    return done


@torch.no_grad()
def main() -> None:
    if len(sys.argv) == 2:
        torch.save({name: operation() for name, operation in OPERATIONS.items()}, sys.argv[1])
        return
    counts = int(sys.argv[3])
    if sys.argv[4:]:
        counts = 1
        compiled = torch.compile(fused)
        OPERATIONS["fused"] = lambda: compiled(LONG, A)
        OPERATIONS["fused"]()
        torch.compiler.set_stance("fail_on_recompile")
    else:
        del OPERATIONS["scikit-learn"]
    arguments = count_reader(), torch.load(sys.argv[1]), float(sys.argv[2]), counts
    print("ready", flush=True)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        others = [pool.submit(compare, *arguments) for _ in range(2)]
        print(compare(*arguments) + sum(other.result() for other in others), "results are equal")


main()
