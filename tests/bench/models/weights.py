"""Fetches each model by name, and puts it in the form that its runtime loads."""

import json
from pathlib import Path

from workloads import MINILM_ONNX, SMOLLM, SPEECHT5, folder


def write_gguf(source: Path) -> None:
    """llama.cpp's conda package has no converter, and a Llama needs little of one."""
    import gguf
    from safetensors.torch import load_file

    config = json.loads((source / "config.json").read_text())
    tokenizer = json.loads((source / "tokenizer.json").read_text())["model"]
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(source / "q8_0.gguf", "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(tokenizer["vocab"], key=tokenizer["vocab"].get))
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, tensor in load_file(source / "model.safetensors").items():
        data, target = tensor.float().numpy(), names.get_name(name, (".weight",))
        # GGUF pairs neighbouring rows for the rotation, where transformers pairs two halves.
        if count := heads.get(name.split(".")[-2]):
            data = data.reshape(count, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        if data.ndim == 1:
            writer.add_tensor(target, data)
        else:
            writer.add_tensor(target, gguf.quants.quantize(data, q8), raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def fetch(name: str) -> str:
    from huggingface_hub import hf_hub_download

    target = folder(name)
    if name == SPEECHT5:
        from transformers import SpeechT5Config, SpeechT5ForTextToSpeech

        try:
            model, weights = SpeechT5ForTextToSpeech.from_pretrained(name), "published"
        except OSError:
            model, weights = SpeechT5ForTextToSpeech(SpeechT5Config()), "random"
        model.save_pretrained(target)
        return weights

    files = ["onnx/model.onnx"] if name == MINILM_ONNX else ["config.json", "model.safetensors"]
    for file in files + ["tokenizer.json"] * (name == SMOLLM):
        hf_hub_download(name, file, local_dir=target)
    if name == SMOLLM:
        write_gguf(target)
    return "published"


def prepare(name: str) -> str:
    """Returns whether the weights are "published" or "random"."""
    mark = folder(name) / "weights"
    if not mark.exists():
        mark.write_text(fetch(name))
    return mark.read_text()
