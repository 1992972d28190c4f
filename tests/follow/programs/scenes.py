"""scenes.py SCENE [ARGUMENT...]: PyTorch in a job whose lease changes. It prints what it sees."""

import ctypes
import importlib
import json
import os
import signal
import subprocess
import sys
import threading
from unittest import mock

from inside import as_operation, count_reader, resize, torch_library


def own_lease() -> dict:
    status = json.loads(subprocess.check_output(["numapin", "status", "--json"]))
    return next(lease for lease in status["leases"] if lease["pid"] == os.getpid())


def stopped_by() -> str:
    return own_lease().get("follow_stopped_by", "nothing")


def grown(*variables: str) -> None:
    """The count in an operation, before and after growth, in a new thread, and for Python."""
    os.environ.update(variable.split("=") for variable in variables)
    import torch

    count, seen = count_reader(), []
    before = count()
    resize(2)
    thread = threading.Thread(target=lambda: seen.append(count()))
    thread.start()
    thread.join()
    print(before, count(), *seen, torch.get_num_threads())


def forking(when: str = "early") -> None:
    """libgomp hangs in the child of a process that has had a team."""
    if when == "late":
        importlib.import_module("torch")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    import torch

    resize(2)
    torch.ones(1 << 20).exp()
    if not os.fork():
        signal.alarm(20)
        os._exit(torch.ones(1 << 20).sum() != 1 << 20)
    print(count_reader()(), os.wait()[1])


def limited() -> None:
    """Inside a limit that is set while shrunk, and after it."""
    import threadpoolctl

    count = count_reader()
    resize(1)
    count()
    with threadpoolctl.threadpool_limits(1):
        resize(2)
        inside = count()
    print(inside, count(), stopped_by())


def set_by_program() -> None:
    import torch

    count = count_reader()
    resize(1)
    as_operation(lambda: torch.set_num_threads(1))()
    resize(2)
    inside = count()
    torch.set_num_threads(2)
    resize(1)
    print(inside, count(), as_operation(torch.get_num_threads)(), torch.get_num_threads())


def called_back() -> None:
    """What Python code sees that an operation calls, and the operations that follow."""
    import torch

    count, seen = count_reader(), []
    weight = torch.ones(1, requires_grad=True)
    weight.register_hook(lambda _: seen.extend([torch_library().omp_get_max_threads(), count()]))
    resize(1)
    weight.exp().sum().backward()
    print(*seen, count(), torch_library().omp_get_max_threads())


def slots(path: str) -> None:
    """An extension makes its slots on one core, in an operation, and uses them on two."""
    import torch  # noqa: F401

    extension = ctypes.CDLL(path)
    if "NEIGHBOUR" not in os.environ:
        resize(1)
    as_operation(extension.make_slots)()
    resize(2)
    print(as_operation(lambda: extension.count_items(1000))(), stopped_by())


def beside(path: str, function: str, mode: str = "now") -> None:
    """On one core: the count with a library loaded, what that sees, and the count afterwards."""
    count = count_reader()
    libc = ctypes.CDLL(None)
    libc.dlopen.restype = ctypes.c_void_p
    # ctypes itself would bind every function at once.
    with mock.patch.dict(os.environ, clear=mode == "cleared"):
        handle = libc.dlopen(path.encode(), os.RTLD_LAZY if mode == "lazy" else os.RTLD_NOW)
    call = as_operation(ctypes.CDLL(path, handle=handle)[function])
    resize(1)
    print(count(), call(), count(), stopped_by())


def spinning(path: str) -> None:
    """LLVM's blocktime: following, then beside a library on two cores, on one, and on two."""
    count, library, seen = count_reader(), ctypes.CDLL(path), []
    for cores, work in (1, count), (2, library.ask), (1, library.ask), (2, library.ask):
        resize(cores)
        work()
        seen.append(library.kmp_get_blocktime())
    print(*seen)


def before(path: str, called: str) -> None:
    """A library is loaded, and perhaps called, before PyTorch."""
    library = ctypes.CDLL(path)
    if called == "called":
        library.ask()
    count = count_reader()
    resize(1)
    print(count(), as_operation(library.ask)(), stopped_by())


def after(path: str) -> None:
    """The count of another OpenMP runtime, which is loaded after PyTorch."""
    import torch

    print(torch.get_num_threads(), ctypes.CDLL(path).omp_get_max_threads())


def asked_on_one_core(path: str) -> None:
    """A library reads the count before PyTorch is loaded, and again after growth."""
    library = ctypes.CDLL(path)
    first, count = library.ask(), count_reader()
    resize(2)
    print(first, count(), as_operation(library.ask)())


globals()[sys.argv[1]](*sys.argv[2:])
