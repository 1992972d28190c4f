"""ct2_encoder.py FOLDER: one encoder layer in CTranslate2, whose model is written to FOLDER."""

import sys
from collections.abc import Callable

import ctranslate2
import numpy
from ctranslate2 import specs
from loop import work

WIDTH, WORDS = 512, 16


def weights(*shape: int) -> numpy.ndarray:
    return numpy.random.default_rng(0).standard_normal(shape, dtype=numpy.float32) / WIDTH**0.5


def load(folder: str, sentences: int) -> Callable[[], object]:
    encoder = specs.TransformerEncoderSpec(num_layers=1, num_heads=8)
    layer = encoder.layer[0]
    encoder.embeddings[0].weight = weights(WORDS, WIDTH)
    for norm in encoder.layer_norm, layer.self_attention.layer_norm, layer.ffn.layer_norm:
        norm.gamma, norm.beta = weights(WIDTH), weights(WIDTH)
    layer.self_attention.linear[0].weight = weights(3 * WIDTH, WIDTH)
    layer.self_attention.linear[1].weight = weights(WIDTH, WIDTH)
    layer.ffn.linear_0.weight = weights(4 * WIDTH, WIDTH)
    layer.ffn.linear_1.weight = weights(WIDTH, 4 * WIDTH)

    spec = specs.TransformerEncoderModelSpec(encoder)
    spec.register_vocabulary([str(word) for word in range(WORDS)])
    spec.validate()
    spec.optimize()
    spec.save(folder)

    model = ctranslate2.Encoder(folder)
    batch = [[position % WORDS for position in range(128)]] * sentences
    return lambda: model.forward_batch(batch)


if __name__ == "__main__":
    work(load(sys.argv[1], 8))
