"""A TensorFlow graph of independent matrix products, which gives work to both of its pools."""

import tensorflow as tf
from loop import work

matrices = [tf.random.normal((1024, 1024)) for _ in range(4)]
graph = tf.function(lambda inputs: [tf.matmul(x, x) for x in inputs])
work(lambda: graph(matrices))
