"""What a test program sees of its lease and of PyTorch's thread count, and does to them."""

import ctypes
import os
import subprocess
import time
from collections.abc import Callable

DELETER = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# The library reads the page once for each tick of the kernel's clock.
TICK_SECONDS = 0.02


class Foreign(ctypes.Structure):
    """DLPack's tensor. Zeroed but for these, it is a scalar."""

    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int64),
        ("dimensions", ctypes.c_int32),
        ("type", ctypes.c_uint8 * 4),
        ("layout", ctypes.c_void_p * 4),
        ("deleter", DELETER),
    ]


def resize(cores: int) -> None:
    """Gives this job so many cores. $NEIGHBOUR is a reservation that has to go first."""
    if neighbour := os.environ.pop("NEIGHBOUR", ""):
        subprocess.run(["numapin", "release", neighbour], check=True)
    command = ["numapin", "repin", str(os.getpid()), "--cores", str(cores), "--elastic"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    assert len(os.sched_getaffinity(0)) == cores
    time.sleep(TICK_SECONDS)


def torch_library() -> ctypes.CDLL:
    import torch

    return ctypes.CDLL(torch._C.__file__)


def as_operation(function: Callable[[], object]) -> Callable[[], object]:
    """Has PyTorch call it inside an operation, as it would a custom operator, with no compiler."""
    import torch

    new_capsule = ctypes.pythonapi["PyCapsule_New"]
    new_capsule.restype = ctypes.py_object

    def call() -> object:
        results, byte = [], ctypes.c_uint8()
        deleter = DELETER(lambda _: results.append(function()))
        tensor = Foreign(ctypes.addressof(byte), device=1, type=(1, 8, 1, 0), deleter=deleter)
        # set_() frees the tensor's old memory.
        emptied = torch.from_dlpack(new_capsule(ctypes.byref(tensor), b"dltensor", None)).set_()
        assert len(results) == 1 and not emptied.numel()
        return results[0]

    return call


def count_reader() -> Callable[[], object]:
    """Returns what tells an operation's real count. No import slot of a library is involved."""
    return as_operation(torch_library()._ZN2at15get_num_threadsEv)
