"""Convert a Flan-T5 checkpoint to CTranslate2's format, without torch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerSpec
from safetensors.numpy import load_file

Weights = dict[str, np.ndarray]


def convert(checkpoint: Path, destination: Path) -> None:
    """Write the model in the folder `checkpoint` to the existing folder `destination`."""
    config = json.loads((checkpoint / "config.json").read_text(encoding="utf-8"))
    weights = load_file(checkpoint / "model.safetensors")
    spec = TransformerSpec.from_config(
        (config["num_layers"], config["num_decoder_layers"]),
        config["num_heads"],
        pre_norm=True,
        activation=Activation.GELUTanh,
        ffn_glu=True,
        relative_attention_bias=True,
        rms_norm=True,
    )
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = weights["shared.weight"]
    spec.decoder.projection.weight = weights["lm_head.weight"]
    for name in ("encoder", "decoder"):
        _fill_stack(getattr(spec, name), name, weights, config["relative_attention_max_distance"])

    # Tokens are named by their ids, so only the tokenizer needs to know the vocabulary.
    vocabulary = [str(index) for index in range(config["vocab_size"])]
    spec.register_source_vocabulary(vocabulary)
    spec.register_target_vocabulary(vocabulary)
    spec.config.bos_token = spec.config.decoder_start_token = str(config["decoder_start_token_id"])
    spec.config.eos_token = str(config["eos_token_id"])
    spec.config.unk_token = "2"
    spec.validate()
    spec.optimize(quantization=None)
    spec.save(str(destination))


def _fill_stack(stack: Any, name: str, weights: Weights, max_distance: int) -> None:
    stack.scale_embeddings = False
    stack.layer_norm.gamma = weights[f"{name}.final_layer_norm.weight"]
    # T5 learns one position bias per stack and stores it with the first block.
    bias = weights[f"{name}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
    for index, layer in enumerate(stack.layer):
        block = f"{name}.block.{index}.layer"
        _fill_attention(layer.self_attention, f"{block}.0", "SelfAttention", ("qkv", "o"), weights)
        layer.self_attention.relative_attention_bias = bias
        layer.self_attention.relative_attention_max_distance = np.int32(max_distance)
        if name == "decoder":
            parts = ("q", "kv", "o")
            _fill_attention(layer.attention, f"{block}.1", "EncDecAttention", parts, weights)
        dense = f"{block}.{2 if name == 'decoder' else 1}"
        layer.ffn.layer_norm.gamma = weights[f"{dense}.layer_norm.weight"]
        for ours, theirs in (("linear_0", "wi_0"), ("linear_0_noact", "wi_1"), ("linear_1", "wo")):
            getattr(layer.ffn, ours).weight = weights[f"{dense}.DenseReluDense.{theirs}.weight"]


def _fill_attention(
    attention: Any, prefix: str, kind: str, fused: tuple[str, ...], weights: Weights
) -> None:
    attention.queries_scale = 1.0
    attention.layer_norm.gamma = weights[f"{prefix}.layer_norm.weight"]
    for linear, letters in zip(attention.linear, fused, strict=True):
        linear.weight = np.concatenate([weights[f"{prefix}.{kind}.{x}.weight"] for x in letters])
