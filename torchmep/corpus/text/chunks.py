"""Number the chunks of texts: the runs of characters between ASCII white space, less the punctuation around them."""

from collections.abc import Iterator, Sequence

import numpy as np

from torchmep.core.jit import inline, kernel
from torchmep.corpus.text.tokens import Numbering, Tokens

BLOCK_CHARACTERS = 1 << 23
USUAL_SLOTS = 1 << 19  # enough for a block of prose, and small enough for the processor's cache
SHORT_LINE = 50  # bytes. A shorter line is a heading or an item, and a longer one may only have been wrapped
_BREAK_CHUNK = "."  # number 0, for the punctuation around a chunk and the end of a short line or a document
_TABLE_FULL = -1
_NEWLINE = ord("\n")
_OTHER, _PUNCTUATION, _SPACE = range(3)
_KINDS = np.full(256, _OTHER, np.uint8)
_KINDS[list(b'.,;:!?"()')] = _PUNCTUATION
_KINDS[list(b" \t\n\v\f\r")] = _SPACE
_FNV_PRIME = np.uint64(0x100000001B3)
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def chunks_of(texts: Sequence[str]) -> Tokens:
    """Tokens whose spellings are the distinct chunks. Scratch memory is that of one block."""
    numbering, pieces = Numbering(_BREAK_CHUNK), []
    for block in _blocks(texts):
        piece = _chunks_of_block(block)
        if len(block) == len(texts):
            return piece
        pieces.append(Tokens(numbering(piece.spellings)[piece.numbers], piece.starts, []))
    return Tokens.of_pieces(pieces, numbering.seen())


def _blocks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
    start = 0
    while start < len(texts):
        stop = int(np.searchsorted(ends, ends[start] + BLOCK_CHARACTERS))
        yield texts[start:stop]
        start = stop


def _chunks_of_block(texts: Sequence[str]) -> Tokens:
    encoded = [text.encode(errors="replace") for text in texts]
    ends = np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)) + 1)
    data = np.frombuffer(b"\n".join([*encoded, b""]), np.uint8)
    spellings, numbers = np.empty(len(data), np.uint8), np.empty(len(data), np.int32)
    most = len(data) // 2 + 1
    spelled_at, starts = np.empty(most + 1, np.int32), np.zeros(len(texts) + 1, np.int64)
    enough = 2 << most.bit_length()
    for size in (min(USUAL_SLOTS, enough), enough):
        spelled = _number_chunks(data, ends, np.zeros(size, np.int32), spellings, spelled_at, numbers, starts)
        if spelled != _TABLE_FULL:
            break
    distinct = spellings[:spelled].tobytes().decode().split("\n")[:-1]
    return Tokens(numbers[: starts[-1]], starts, [_BREAK_CHUNK, *distinct])


@inline
def _is_spelled(data: np.ndarray, start: int, stop: int, spellings: np.ndarray, at: int) -> bool:
    while start < stop and data[start] == spellings[at]:
        start += 1
        at += 1
    return start == stop and spellings[at] == _NEWLINE


@kernel
def _number_chunks(
    data: np.ndarray,
    ends: np.ndarray,
    slots: np.ndarray,
    spellings: np.ndarray,
    spelled_at: np.ndarray,
    numbers: np.ndarray,
    starts: np.ndarray,
) -> int:
    """Number chunks from 1, with the hash table `slots`, which holds their numbers.

    Document d ends with a line break before `ends[d]`. Its `numbers` end at `starts[d + 1]`.
    `spellings` gets each distinct chunk on a line, and `spelled_at` where that starts.
    The result is the number of bytes spelled, or _TABLE_FULL.
    """
    mask = len(slots) - 1
    at = distinct = spelled = filled = 0
    for document in range(len(ends)):
        line_start, has_break = at, False
        while at < ends[document]:
            if _KINDS[data[at]] != _OTHER:
                has_break |= _KINDS[data[at]] == _PUNCTUATION
                if data[at] == _NEWLINE:
                    has_break |= at - line_start < SHORT_LINE
                    line_start = at + 1
                at += 1
                continue
            start = stop = at
            digest = running = np.uint64(0)
            while _KINDS[data[at]] != _SPACE:
                running = (running ^ np.uint64(data[at])) * _FNV_PRIME
                at += 1
                if _KINDS[data[at - 1]] == _OTHER:
                    stop, digest = at, running
            slot = np.int64((digest * _GOLDEN_RATIO) >> np.uint64(32)) & mask
            while slots[slot] and not _is_spelled(data, start, stop, spellings, spelled_at[slots[slot]]):
                slot = (slot + 1) & mask
            if not slots[slot]:
                if 2 * distinct >= len(slots):
                    return _TABLE_FULL
                distinct += 1
                slots[slot], spelled_at[distinct] = distinct, spelled
                for offset in range(start, stop):
                    spellings[spelled] = data[offset]
                    spelled += 1
                spellings[spelled] = _NEWLINE
                spelled += 1
            numbers[filled] = 0
            filled += has_break and filled > starts[document]
            numbers[filled] = slots[slot]
            filled += 1
            has_break = stop < at
        numbers[filled] = 0
        filled += 1
        starts[document + 1] = filled
    return spelled
