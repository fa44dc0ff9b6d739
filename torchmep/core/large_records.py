"""The tensors of a path or checkpoint that is too large to hold twice: written and read a piece at a time.

The file is safetensors. Each of its tensors is bytes, which are in turn the safetensors of one piece. A piece of a
large matrix keeps its columns' least values, a bit for each number that differs from those, and those numbers.
Most of a bead equals its prior, so that is short, and nothing is lost.
"""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from torchmep.core.errors import InputError
from torchmep.core.scratch import Scratch, in_pieces

_LENGTH_BYTES = 8  # of the header's length
_ENTRY_BYTES = 128  # in the header, at most, besides the name
_PACKED = 1 << 16  # numbers in a matrix, at least


def _is_packed(tensor: Tensor) -> bool:
    return tensor.dim() == 2 and tensor.dtype in (torch.float32, torch.float64) and tensor.numel() >= _PACKED


def _packed(piece: Tensor) -> dict[str, Tensor]:
    rows = piece.numpy()
    differs = (rows != (least := piece.amin(0)).numpy()).ravel()
    parts = {"bits": np.packbits(differs), "numbers": rows.ravel().compress(differs)}
    return {"least": least} | {name: torch.from_numpy(part) for name, part in parts.items()}


def write_pieces(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    pieces = {
        name: [piece for (piece,) in in_pieces(tensor)] if _is_packed(tensor) else [tensor]
        for name, tensor in tensors.items()
    }
    layout = {name: [tensors[name].shape, [piece.shape for piece in parts]] for name, parts in pieces.items()}
    header: dict[str, Any] = {"__metadata__": metadata | {"pieces": json.dumps(layout)}}
    # The offsets are known only afterwards, so the header is written last, and padded.
    room = len(json.dumps(header))
    room += sum(len(parts) * (len(json.dumps(name)) + _ENTRY_BYTES) for name, parts in pieces.items())
    with path.open("wb") as file:
        file.seek(_LENGTH_BYTES + room)
        end = 0
        for name, parts in pieces.items():
            for number, piece in enumerate(parts):
                content = _packed(piece) if _is_packed(tensors[name]) else {"whole": piece}
                start, end = end, end + file.write(safetensors.torch.save(content))
                header[f"{name}/{number}"] = {
                    "dtype": "U8",
                    "shape": [end - start],
                    "data_offsets": [start, end],
                }
        file.seek(0)
        file.write(room.to_bytes(_LENGTH_BYTES, "little") + json.dumps(header).encode().ljust(room))


class PieceReader:
    def __init__(self, file: BinaryIO, scratch: Scratch) -> None:
        self.file, self.scratch = file, scratch
        self.header = json.loads(file.read(int.from_bytes(file.read(_LENGTH_BYTES), "little")))
        self.start, self.layout = file.tell(), json.loads(self.header["__metadata__"]["pieces"])

    def tensor(self, name: str) -> Tensor:
        try:
            return self._joined(name)
        except InputError:
            raise
        except (ValueError, TypeError, IndexError, RuntimeError) as error:
            raise KeyError(f"{name}: {error}") from error

    def _joined(self, name: str) -> Tensor:
        shape, piece_shapes = self.layout[name]
        found, row = None, 0
        for content, piece_shape in zip(self._pieces(name), piece_shapes, strict=True):
            if "whole" in content:
                return content["whole"]
            found = self.scratch.empty(shape, content["least"].dtype) if found is None else found
            piece, row = found[row : row + piece_shape[0]].copy_(content["least"]), row + piece_shape[0]
            differs = np.unpackbits(content["bits"].numpy(), count=math.prod(piece_shape)).view(bool)
            piece.numpy().ravel()[differs] = content["numbers"].numpy()
        if found is None or row != len(found):
            raise KeyError(name)
        return found

    def _pieces(self, name: str) -> Iterator[dict[str, Tensor]]:
        for number in range(len(self.layout[name][1])):
            start, end = self.header[f"{name}/{number}"]["data_offsets"]
            self.file.seek(self.start + start)
            yield safetensors.torch.load(self.file.read(end - start))
