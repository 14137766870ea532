"""Safetensors to GGUF for the SmolLM family, with numpy alone: llama.cpp's own converter needs torch."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quant
from numpy.typing import NDArray

from quorum.json_types import Json

DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")
WEIGHTS = "model.safetensors"

_ELEMENTS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_SMALL_BYTES = 1_000_000_000  # below this, four bits a weight lose too much and save too little
_ROWS_AT_ONCE = 1024


class Unconvertible(Exception):
    """The files describe a model that this converter would get wrong."""


@dataclass(frozen=True)
class _Tensor:
    name: str
    stored: NDArray[Any]
    quant: Quant


def check_convertible(folder: Path) -> None:
    """Reads only the small files in `DESCRIPTIONS`, so a model can be refused before its weights are fetched."""
    config, tokenizer, chat = (_read(folder / name) for name in DESCRIPTIONS)
    splitters = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    if config.get("model_type") != "llama" or config.get("rope_scaling"):
        raise Unconvertible("its architecture is not plain Llama")
    if [splitter["type"] for splitter in splitters] != ["Digits", "ByteLevel"]:
        raise Unconvertible("its tokenizer is not SmolLM's")
    if not isinstance(chat.get("chat_template"), str):
        raise Unconvertible("it has no chat template")


def convert(folder: Path, target: Path, advance: Callable[[float], None]) -> None:
    """Write `target` one tensor at a time, telling `advance` the share that is done."""
    check_convertible(folder)
    config, tokenizer, chat = (_read(folder / name) for name in DESCRIPTIONS)
    tensors = _tensors(folder / WEIGHTS, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, "llama")
    _add_architecture(writer, config)
    _add_tokenizer(writer, config, tokenizer, chat["chat_template"])
    for tensor in tensors:
        shape = gguf.quant_shape_to_byte_shape(tensor.stored.shape, tensor.quant)
        writer.add_tensor_info(tensor.name, shape, np.dtype(np.uint8), math.prod(shape), tensor.quant)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for done, tensor in enumerate(tensors, 1):
            writer.write_tensor_data(_encode(tensor, config))
            advance(done / len(tensors))
    finally:
        writer.close()


def _read(path: Path) -> Json:
    return dict(json.loads(path.read_bytes()))


def _tensors(path: Path, layers: int) -> list[_Tensor]:
    data = np.memmap(path, np.uint8, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    tensors = []
    for key, entry in header.items():
        name = names.get_name(key, try_suffixes=(".weight",))
        if name is None or entry["dtype"] not in _ELEMENTS:
            raise Unconvertible(f"its tensor {key} ({entry['dtype']}) is of an unknown kind")
        low, high = entry["data_offsets"]
        stored = np.asarray(data[start + low : start + high]).view(_ELEMENTS[entry["dtype"]])
        quant = _quant(name, entry["shape"], small=data.size < _SMALL_BYTES)
        tensors.append(_Tensor(name, stored.reshape(entry["shape"]), quant))
    return tensors


def _quant(name: str, shape: list[int], *, small: bool) -> Quant:
    if len(shape) == 1 or shape[-1] % 32:  # quantised rows are made of 32-weight blocks
        return Quant.F32
    return Quant.Q4_0 if name.startswith("blk.") and not small else Quant.Q8_0


def _encode(tensor: _Tensor, config: Json) -> NDArray[Any]:
    rows = tensor.stored
    if ".attn_q." in tensor.name:
        rows = _interleave(rows, config["num_attention_heads"])
    elif ".attn_k." in tensor.name:
        rows = _interleave(rows, _key_heads(config))
    slices = (rows[first : first + _ROWS_AT_ONCE] for first in range(0, len(rows), _ROWS_AT_ONCE))
    return np.concatenate([gguf.quantize(_floats(part), tensor.quant) for part in slices])


def _interleave(rows: NDArray[Any], heads: int) -> NDArray[Any]:
    """Reorder rows for rotary embeddings: Transformers pairs a head's two halves, llama.cpp neighbouring rows."""
    return rows.reshape(heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def _floats(stored: NDArray[Any]) -> NDArray[np.float32]:
    if stored.dtype == np.uint16:  # numpy has no bfloat16, which is the top half of a float32
        return (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float32)


def _key_heads(config: Json) -> int:
    return int(config.get("num_key_value_heads") or config["num_attention_heads"])


def _add_architecture(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(_key_heads(config))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: Json, tokenizer: Json, template: str) -> None:
    words = {number: (word, gguf.TokenType.NORMAL) for word, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        words[added["id"]] = (added["content"], kind)
    table = [words.get(n, (f"[PAD{n}]", gguf.TokenType.UNUSED)) for n in range(config["vocab_size"])]
    merges = [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([word for word, _ in table])
    writer.add_token_types([kind for _, kind in table])
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)
