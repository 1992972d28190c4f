"""llama_prompt.py MODEL [THREADS]: a prompt in llama-cpp-python, by default on all host CPUs."""

import sys

from llama_cpp import Llama
from loop import work

threads = int(sys.argv[2]) if len(sys.argv) > 2 else None
model = Llama(sys.argv[1], n_threads=threads, n_threads_batch=threads, verbose=False)


def evaluate() -> None:
    model.reset()
    model.eval(range(3, 19))


work(evaluate)
