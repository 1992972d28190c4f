"""ncnn_model.py [THREADS]: one convolution in ncnn, with its own default unless told."""

import sys

import ncnn
import numpy
from loop import work

LAYERS = """7767517
2 2
Input in 0 1 in
Convolution layer 1 1 in out 0=128 1=3 6=147456
"""

net = ncnn.Net()
if sys.argv[1:]:
    net.opt.num_threads = int(sys.argv[1])
net.load_param_mem(LAYERS)
weights = bytes(4 + 4 * 147456)
net.load_model_mem(weights)
image = numpy.ones((128, 128, 128), numpy.float32)


def step():
    with net.create_extractor() as extractor:
        extractor.input("in", ncnn.Mat(image))
        extractor.extract("out")


work(step)
