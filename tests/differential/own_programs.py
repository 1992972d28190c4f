"""Programs that size their memory or work by the thread count. Each needs its own process.

They record what they compute, for compare.py to hold against the bare run's.
"""

import ctypes
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pytest
import torch
from inside import as_operation, count_reader

PROGRAMS = Path(__file__).resolve().parents[1] / "follow/programs"
SECONDS = 2


@pytest.fixture
def repeat(record_property) -> Callable:
    """Calls a function while the lease changes, from a moment at which the job is narrow."""

    def run(function: Callable[[], object]) -> None:
        real_count, results = count_reader(), set()
        while "NUMAPIN_LEASE" in os.environ and real_count() > 1:
            torch.ones(1).exp()
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            results.add(repr(function()))
        assert len(results) == 1
        record_property("result", results.pop())

    return run


def compile_program(name: str, output: Path, *options: str) -> None:
    subprocess.run(["c++", "-std=c++20", "-o", output, PROGRAMS / name, *options], check=True)


def test_extension(tmp_path, repeat):
    from torch.utils import cpp_extension

    options = [f"-I{folder}" for folder in cpp_extension.include_paths()]
    options += [f"-L{folder}" for folder in cpp_extension.library_paths()]
    options += [f"-I{sys.prefix}/include", f"-L{sys.prefix}/lib", "-ltorch_cpu", "-lc10"]
    compile_program("slots.cpp", tmp_path / "slots.so", "-fopenmp", "-fPIC", "-shared", *options)
    extension, made = ctypes.CDLL(tmp_path / "slots.so"), []

    def count() -> int:
        made[:] = made or [extension.make_slots()]
        return extension.count_items(1000)

    repeat(as_operation(count))


def test_torchvision(repeat):
    from torchvision import ops
    from torchvision.transforms.v2 import functional

    torch.manual_seed(0)
    # Small whole numbers, so that no order of adding changes a bit.
    images, weights = torch.randint(4, (2, 8, 48, 48)).float(), torch.ones(8, 8, 3, 3)
    corners = torch.randint(20, (200, 2)).float()
    boxes, scores = torch.cat([corners, corners + 16], 1), torch.rand(200)
    regions = torch.cat([torch.zeros(200, 1), boxes], 1)
    offsets = torch.randint(-1, 2, (2, 18, 46, 46)).float()

    def operate() -> list[float]:
        results = (
            ops.nms(boxes, scores, 0.5),
            ops.roi_align(images, regions, 4, sampling_ratio=2),
            ops.roi_pool(images, regions, 4),
            ops.ps_roi_align(images, regions, 2, sampling_ratio=2),
            ops.deform_conv2d(images, offsets, weights),
            functional.resize(images.byte(), [96, 96]),
        )
        return [result.double().sum().item() for result in results]

    repeat(operate)


@torch.no_grad()
def test_aotinductor(tmp_path, repeat):
    class Reduce(torch.nn.Module):
        def forward(self, values):
            return (values + 1).sum(), values.view(1000, -1).amax(0).sum()

    values = torch.ones(3_000_000)
    program = torch.export.export(Reduce(), (values,))
    path = torch._inductor.aoti_compile_and_package(program, package_path=f"{tmp_path}/model.pt2")
    model = torch._inductor.aoti_load_package(path)
    repeat(lambda: [result.item() for result in model(values + 0)])


def test_onetbb(tmp_path, repeat):
    prefix = os.environ["TBB_PREFIX"]
    options = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ltbb"]
    compile_program("tasks.cpp", tmp_path / "tasks", "-pthread", *options)
    repeat(lambda: subprocess.check_output([tmp_path / "tasks", "true"], timeout=60))
