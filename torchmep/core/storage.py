"""Nested dicts and lists of tensors and JSON values, in one safetensors file. Nothing is pickled."""

import json
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch

from torchmep.core.errors import InputError
from torchmep.core.files import FilePath, atomic
from torchmep.core.large_records import PieceReader, write_pieces
from torchmep.core.scratch import Scratch

# Version 1 keeps the JSON in the header. Version 2 keeps it in a tensor, and is written only for long JSON.
# Version 3 is written only for a large path or checkpoint; see `large_records`.
FORMAT_VERSION = 3
_LARGE = 1 << 27  # bytes
_CONTENT_TENSOR = "$content"
_MAX_HEADER_CONTENT = 40_000_000  # a header may have 100 MB, and escaping can double the JSON
Record = dict[str, Any]


def _flattened(record: Record) -> tuple[str, dict[str, torch.Tensor]]:
    """JSON that names the tensors, and the tensors."""
    tensors: dict[str, torch.Tensor] = {}
    names: dict[Any, str] = {}  # two paths can share a bead

    def pack(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            tensors[name] = torch.tensor(np.ascontiguousarray(value))
            return {"$array": name}
        if isinstance(value, torch.Tensor):
            name = names.setdefault(
                (value.data_ptr(), value.device, value.dtype, value.shape, value.stride()), name
            )
            if name not in tensors:
                tensors[name] = value.detach().cpu().contiguous()
            return {"$tensor": name}
        if isinstance(value, dict):
            return {key: pack(item, f"{name}.{key}".lstrip(".")) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [
                item if isinstance(item, str) else pack(item, f"{name}.{i}") for i, item in enumerate(value)
            ]
        return value.item() if isinstance(value, np.generic) else value

    content = json.dumps(pack(record, ""))
    seen: set[int] = set()
    for name, tensor in tensors.items():  # safetensors refuses tensors that share memory
        if (address := tensor.untyped_storage().data_ptr()) in seen:
            tensors[name] = tensor.clone()
        seen.add(address)
    return content, tensors


def _nested(content: str | bytes, tensor: Callable[[str], torch.Tensor]) -> Record:
    def unpack(value: Record) -> Any:
        if "$array" in value:
            return tensor(value["$array"]).numpy()
        return tensor(value["$tensor"]) if "$tensor" in value else value

    return json.loads(content, object_hook=unpack)


def to_bytes(record: Record) -> bytes:
    content, tensors = _flattened(record)
    return content.encode() + b"\n" + safetensors.torch.save(tensors)


def from_bytes(data: bytes) -> Record:
    content, _, packed = data.partition(b"\n")
    tensors = safetensors.torch.load(packed)
    return _nested(content, lambda name: tensors[name].clone())


def write_record(path: FilePath, kind: str, record: Record) -> None:
    content, tensors = _flattened(record)
    header = {"format": "torchmep", "kind": kind}
    if len(content) <= _MAX_HEADER_CONTENT:
        header |= {"version": "1", "content": content}
    else:
        header |= {"version": "2"}
        tensors[_CONTENT_TENSOR] = torch.frombuffer(bytearray(content, "ascii"), dtype=torch.uint8)
    is_large = kind in ("connection", "checkpoint") and sum(part.nbytes for part in tensors.values()) > _LARGE
    with atomic(path) as draft:
        try:
            if is_large:
                write_pieces(draft, tensors, header | {"version": "3"})
            else:
                safetensors.torch.save_file(tensors, draft, header)
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from error


def read_record(path: FilePath) -> tuple[str, Record]:
    """The kind of thing that the file holds, and its content."""
    source = Path(path).expanduser()
    if not source.is_file():
        raise InputError(f"{source} is not a file; give the path of a saved .safetensors file")
    try:
        with (
            safetensors.safe_open(source, "pt") as file,
            source.open("rb") as raw,
            closing(Scratch()) as scratch,
        ):
            header = file.metadata() or {}
            if header.get("format") != "torchmep":
                raise InputError(f"{source} was not saved by torchmep")
            if int(header["version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{source} has format version {header['version']}; upgrade torchmep to open it"
                )
            # Cloned, because safetensors maps the file and the file may be replaced.
            tensor = (
                PieceReader(raw, scratch).tensor
                if "pieces" in header
                else lambda name: file.get_tensor(name).clone()
            )
            content = header.get("content") or tensor(_CONTENT_TENSOR).numpy().tobytes()
            return header["kind"], _nested(content, tensor)
    except (safetensors.SafetensorError, json.JSONDecodeError, UnicodeError, KeyError) as error:
        raise InputError(f"{source} is damaged, or is not a saved model or path ({error})") from error


def kind_of(path: FilePath) -> str | None:
    """What a safetensors file holds, from its header alone. None if torchmep did not write it."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            return (file.metadata() or {}).get("kind")
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is damaged ({error}); remove it, or save it again") from error
