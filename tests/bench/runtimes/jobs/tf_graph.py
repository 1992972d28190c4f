"""tf_graph.py BRANCHES: a TensorFlow graph of so many independent matrix products."""

import sys

import tensorflow as tf
from loop import work

matrices = [tf.random.normal((1024, 1024)) for _ in range(int(sys.argv[1]))]
graph = tf.function(lambda inputs: [tf.matmul(x, x) for x in inputs])
work(lambda: graph(matrices))
