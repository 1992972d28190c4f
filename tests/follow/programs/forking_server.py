"""Forks two PyTorch workers and replaces the first. Each prints its CPUs, the master last."""

import multiprocessing
import os

import torch


def report() -> None:
    torch.ones(1)
    print(*sorted(os.sched_getaffinity(0)), sep=",", flush=True)


def serve(ready) -> None:
    report()
    ready.set()
    multiprocessing.Event().wait()


def start_worker() -> multiprocessing.Process:
    context = multiprocessing.get_context("fork")
    ready = context.Event()
    worker = context.Process(target=serve, args=(ready,), daemon=True)
    worker.start()
    ready.wait()
    return worker


torch.ones(1)
first, second = start_worker(), start_worker()
first.kill()
first.join()
start_worker()
report()
