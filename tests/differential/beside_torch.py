"""A pytest plugin: PyTorch works before each test, and each outcome goes to $OUTCOMES."""

import json
import os

import torch
from inside import count_reader

real_count = count_reader()


def note(**fields: object) -> None:
    with open(os.environ["OUTCOMES"], "a") as file:
        print(json.dumps(fields), file=file)


def pytest_runtest_setup() -> None:
    assert torch.ones(100_000).exp().min() > 2
    note(lowered=real_count() < torch.get_num_threads())


def pytest_runtest_logreport(report) -> None:
    if report.when == "call" or not report.passed:
        note(test=report.nodeid, outcome=report.outcome, values=report.user_properties)
