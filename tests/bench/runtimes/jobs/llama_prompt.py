"""llama_prompt.py MODEL: a prompt in llama-cpp-python, which gives prompts all the host's CPUs."""

import sys

from llama_cpp import Llama
from loop import work

model = Llama(sys.argv[1], verbose=False)


def evaluate() -> None:
    model.reset()
    model.eval(range(3, 19))


work(evaluate)
