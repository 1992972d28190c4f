"""write_gguf.py FILE: a small Llama with random weights, which can say nothing but "working"."""

import sys

import gguf
import numpy

WIDTH, HIDDEN, LAYERS = 512, 2048, 4


def weights(*shape: int) -> numpy.ndarray:
    return numpy.random.default_rng(0).standard_normal(shape, dtype=numpy.float32) / WIDTH**0.5


kinds = {"<unk>": gguf.TokenType.UNKNOWN}
kinds |= dict.fromkeys(("<s>", "</s>"), gguf.TokenType.CONTROL)
kinds |= {f"<0x{byte:02X}>": gguf.TokenType.BYTE for byte in range(256)}
kinds |= dict.fromkeys(("working+", "working-"), gguf.TokenType.NORMAL)
# Of two opposite rows one always has the greatest logit.
output = numpy.zeros((len(kinds), WIDTH), dtype=numpy.float32)
output[-2:] = weights(WIDTH), -weights(WIDTH)

writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_context_length(4096)
writer.add_embedding_length(WIDTH)
writer.add_feed_forward_length(HIDDEN)
writer.add_block_count(LAYERS)
writer.add_head_count(8)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_tokenizer_model("llama")
writer.add_token_list(list(kinds))
writer.add_token_types(list(kinds.values()))
writer.add_tensor("token_embd.weight", weights(len(kinds), WIDTH))
writer.add_tensor("output_norm.weight", weights(WIDTH))
writer.add_tensor("output.weight", output)
shapes: dict[str, tuple[int, ...]] = {"attn_norm": (WIDTH,), "ffn_norm": (WIDTH,)}
shapes |= dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_output"), (WIDTH, WIDTH))
shapes |= {"ffn_gate": (HIDDEN, WIDTH), "ffn_up": (HIDDEN, WIDTH), "ffn_down": (WIDTH, HIDDEN)}
for layer in range(LAYERS):
    for name, shape in shapes.items():
        writer.add_tensor(f"blk.{layer}.{name}.weight", weights(*shape))
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
