"""The reference's sweep, for all chains in each launch.

During a sweep the counts are integers, in units so small that no weight is rounded. The order of the
atomic additions then cannot change a chain.
"""

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from triton.language import constexpr, tensor

from torchmep.backends.counts import SparseCounts
from torchmep.backends.protocol import FEWEST_TOKENS, MOMENTUM, Boosts
from torchmep.backends.torch.gibbs import TorchChains
from torchmep.backends.triton.launching import blocks, launch, power_of_two

_DRAWN = 1024  # (token, column) pairs in a program
_MOVED = 512  # tokens in a program
_SHOWN = 1024  # counts in a program
_TOKENS, _STATE = ("documents", "words", "units"), ("topics", "tables", "previous")


class TritonChains(TorchChains):
    def __init__(
        self,
        counts: SparseCounts,
        topics: int,
        seeds: Sequence[int],
        device: Any,
        boosts: Boosts | None = None,
    ) -> None:
        super().__init__(counts, topics, seeds, device, boosts)
        # 32 bits are quicker to read, and hold whole counts with room for the momentum.
        most = float(self.tables[0].sum(1).max()) + (float(boosts.amounts.sum()) if boosts else 0)
        self.unit, kind = 2.0 ** (math.frexp(most)[1] - 30), torch.int32
        if self.unit > 1 or (self.weights % self.unit).any():
            self.unit, kind = self.grid, torch.int64
        self.units = (self.weights / self.unit).to(kind)
        self.keys = [self._key(chain, 1) // 2 for chain in range(len(seeds))]

    @cached_property
    def _batch(self) -> "Batch":
        return Batch([self])

    def sweep(self, number: int, alpha: Tensor, eta: Tensor, temperature: float, momentum: bool) -> None:
        self._batch.sweep(number, alpha, eta, temperature, momentum)


class Batch:
    """The chains that one launch sweeps: those of one member, or the single chains of several.

    Several members' tensors are padded to one size and stacked, and each member then holds views of the stacks.
    """

    def __init__(self, members: Sequence[TritonChains]) -> None:
        owners = [member for member in members for _ in member.keys]  # one a chain
        self.vocabulary, device = members[0].heights[0], members[0].tables.device
        self.documents, self.words, self.units = (
            _stacked([getattr(member, name)[None] for member in members]) for name in _TOKENS
        )
        self.topics, self.tables, self.previous = (_shared_stack(members, name) for name in _STATE)
        for member in members:
            member.by_word, member.by_document = (
                part.unbind() for part in member.tables.split(member.heights, 1)
            )

        self.keys = torch.tensor([key for member in members for key in member.keys], device=device)
        self.unit = torch.tensor([owner.unit for owner in owners], dtype=torch.float32, device=device)
        edges = torch.tensor([[0, *accumulate(owner.sizes)] for owner in owners], dtype=torch.int32)
        self.longest = edges.diff().amax(0).tolist()  # of each group
        self.spans = edges.unfold(1, 2, 1).transpose(0, 1).contiguous().to(device)  # (groups, chains, 2)

        topics = self.tables.shape[2]
        self.columns = min(max(8, power_of_two(math.isqrt(topics))), 32)
        self.shown = self.units.new_empty(*self.tables.shape[:2], self.columns * blocks(topics, self.columns))
        self.drawn = torch.empty_like(self.topics)
        boosts = [
            torch.stack(
                [
                    torch.full_like(own.words, chain),
                    own.words,
                    own.topics,
                    (own.amounts / owner.unit).round().long(),
                ]
            )
            for chain, owner in enumerate(owners)
            if (own := owner.boosts)
        ]
        self.boosts = torch.cat(boosts, 1) if boosts else None

    def sweep(self, number: int, alpha: Tensor, eta: Tensor, temperature: float, momentum: bool) -> None:
        (chains, height, topics), width, words = self.tables.shape, self.shown.shape[2], self.vocabulary
        priors = torch.zeros(chains, width + self.columns, dtype=torch.float32)
        priors[:, :topics], priors[:, width] = alpha, eta
        priors = priors.to(self.shown.device, non_blocking=True)
        lanes, size = max(32, power_of_two(width)), self.topics.shape[1]
        stride = size if len(self.units) > 1 else 0  # from one chain's tokens to the next one's
        totals = self.keys.new_zeros(chains, lanes)
        shape = {"WIDTH": width, "LANES": lanes}

        rows, tokens = blocks(_SHOWN, lanes), _DRAWN // self.columns
        tables, numbers = (
            (self.tables, self.previous, self.shown, totals),
            (MOMENTUM * momentum, FEWEST_TOKENS),
        )
        grid = blocks(height, rows), chains
        launch(_show, grid, *tables, words, height, self.unit, *numbers, TOPICS=topics, ROWS=rows, **shape)
        if self.boosts is not None:
            self._boost(self.boosts, totals)
        state = self.documents, self.words, self.units, self.topics, self.drawn, self.shown, totals
        for group, length in enumerate(self.longest):
            shared = *state, self.spans, group * chains, stride, size, words, height, self.unit
            launch(
                _draw,
                (blocks(length, tokens), chains),
                *shared,
                priors,
                self.keys,
                int(number),
                None if temperature == 1 else 1 / float(temperature),
                TOPICS=topics,
                COLUMNS=self.columns,
                DEPTH=power_of_two(width // self.columns),
                TOKENS=tokens,
                **shape,
            )
            launch(_move, (blocks(length, _MOVED), chains), *shared, TOKENS=_MOVED, **shape)
        self.tables.addcmul_(self.shown[..., :topics], self.unit[:, None, None])

    def _boost(self, boosts: Tensor, totals: Tensor) -> None:
        """They are shown and taken back with the lead."""
        chains, words, topics, units = boosts
        rows = chains * self.tables.shape[1] + words
        for table, amounts in (self.shown, units), (self.tables, -units.double() * self.unit[chains]):
            table.view(-1).index_add_(0, rows * table.shape[2] + topics, amounts.to(table))
        totals.view(-1).index_add_(0, chains * totals.shape[1] + topics, units)


def _stacked(parts: list[Tensor]) -> Tensor:
    """Along the first dimension, with zeros at the end of the second. A single part is not copied."""
    if len(parts) == 1:
        return parts[0]
    kind = reduce(torch.promote_types, (part.dtype for part in parts))
    return pad_sequence([part[0].to(kind) for part in parts], batch_first=True)


def _shared_stack(members: Sequence[TritonChains], name: str) -> Tensor:
    parts = [getattr(member, name) for member in members]
    stack = _stacked(parts)
    for member, part, rows in zip(members, parts, stack.chunk(len(members)), strict=True):
        setattr(member, name, rows[:, : part.shape[1]])
    return stack


@triton.jit(do_not_specialize=["words", "height", "fewest"])
def _show(
    tables: tensor, previous: tensor, shown: tensor, totals: tensor,
    words: tensor, height: tensor, chain_units: tensor, momentum: tensor, fewest: tensor,
    TOPICS: constexpr, ROWS: constexpr, WIDTH: constexpr, LANES: constexpr,
) -> None:  # fmt: skip
    """Show the counts with their lead. `tables` keeps minus the lead, until `shown` is added to it again."""
    chain, k = tl.program_id(1).to(tl.int64), tl.arange(0, LANES)
    unit = tl.load(chain_units + chain)
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    at, inside = (chain * height + row) * TOPICS + k[None, :], (row < height) & (k < TOPICS)[None, :]
    now, before = tl.load(tables + at, inside, 0.0), tl.load(previous + at, inside, 0.0)
    lead = momentum * (now - before) * tl.minimum(now, before) / (tl.maximum(now, before) + 1)
    per_token = 1 / tl.cast(unit, tl.float64)
    lead = tl.floor(tl.where(tl.sum(now, 1, keep_dims=True) >= fewest, lead, 0.0) * per_token + 0.5)
    tl.debug_barrier()  # the compiler may let several threads read one number
    tl.store(previous + at, now, inside)
    tl.store(tables + at, -lead * unit, inside)
    units = (now * per_token + lead).to(tl.int64)
    tl.store(
        shown + (chain * height + row) * WIDTH + k[None, :], units, (row < height) & (k < WIDTH)[None, :]
    )
    if tl.program_id(0) * ROWS < words:
        tl.atomic_add(totals + chain * LANES + k, tl.sum(tl.where(row < words, units, 0), 0), sem="relaxed")


@triton.jit
def _place(chain: tensor, spans: tensor, group: tensor, chain_units: tensor) -> tuple[tensor, tensor, tensor]:
    """Where the chain's tokens of this group begin and end, and its unit. `group` counts rows of `spans`."""
    span = spans + 2 * (group + chain)
    return tl.load(span), tl.load(span + 1), tl.load(chain_units + chain)


@triton.jit
def _tokens(offset: tensor, documents: tensor, words: tensor, units: tensor) -> tuple[tensor, tensor, tensor]:
    return documents + offset, words + offset, units + offset


@triton.jit
def _odds(
    k: tensor, inside: tensor, of_word: tensor, of_document: tensor, topic: tensor, units: tensor,
    totals: tensor, priors: tensor, eta: tensor, words: tensor, unit: tensor, power: tensor, TOPICS: constexpr,
) -> tensor:  # fmt: skip
    own = tl.where(k == topic, units, 0)
    word = (tl.load(of_word + k, inside) - own).to(tl.float32) * unit + eta
    document = (tl.load(of_document + k, inside) - own).to(tl.float32) * unit + tl.load(priors + k, inside)
    scale = tl.where(k < TOPICS, 1 / (tl.load(totals + k, inside).to(tl.float32) * unit + eta * words), 0.0)
    odds = tl.maximum(word, 1e-15) * tl.maximum(document, 1e-15) * scale
    if power is not None:
        odds = tl.exp2(tl.log2(odds) * power)
    return odds


@triton.jit
def _pick(odds: tensor, uniform: tensor) -> tensor:
    running = tl.cumsum(odds, 1)
    level = uniform * tl.max(running, 1, keep_dims=True)
    return tl.sum((running < level).to(tl.int32), 1, keep_dims=True)


@triton.jit(do_not_specialize=["group", "stride", "size", "words", "height", "number"])
def _draw(
    token_documents: tensor, token_words: tensor, token_units: tensor, topics: tensor, drawn: tensor,
    shown: tensor, totals: tensor, spans: tensor, group: tensor, stride: tensor, size: tensor, words: tensor,
    height: tensor, chain_units: tensor, priors: tensor, keys: tensor, number: tensor, power: tensor,
    TOPICS: constexpr, COLUMNS: constexpr, DEPTH: constexpr, TOKENS: constexpr, WIDTH: constexpr, LANES: constexpr,
) -> None:  # fmt: skip
    """The topics lie in a grid. A token draws a column and then a topic in it, so both running sums are short."""
    chain = tl.program_id(1).to(tl.int64)
    first, stop, unit = _place(chain, spans, group, chain_units)
    token_documents, token_words, token_units = _tokens(
        chain * stride, token_documents, token_words, token_units
    )
    at = first + tl.program_id(0) * TOKENS + tl.arange(0, TOKENS)[:, None]
    shown, totals = shown + chain * height * WIDTH, totals + chain * LANES
    priors += chain * (WIDTH + COLUMNS)
    of_word = shown + tl.load(token_words + at, at < stop, 0).to(tl.int64) * WIDTH
    of_document = shown + (tl.load(token_documents + at, at < stop, 0).to(tl.int64) + words) * WIDTH
    topic, units = tl.load(topics + chain * size + at, at < stop, 0), tl.load(token_units + at, at < stop, 0)
    eta = tl.load(priors + WIDTH)

    sums = tl.zeros((TOKENS, COLUMNS), tl.float32)
    for start in range(0, WIDTH, COLUMNS):
        k = start + tl.arange(0, COLUMNS)[None, :]
        sums += _odds(
            k, None, of_word, of_document, topic, units, totals, priors, eta, words, unit, power, TOPICS
        )
    for_column, for_depth, _, _ = tl.rand4x(tl.load(keys + chain) + number, at)
    column = _pick(sums, for_column)
    down = column + COLUMNS * tl.arange(0, DEPTH)[None, :]
    odds = _odds(
        down,
        down < TOPICS,
        of_word,
        of_document,
        topic,
        units,
        totals,
        priors,
        eta,
        words,
        unit,
        power,
        TOPICS,
    )
    new = column + COLUMNS * _pick(tl.where(down < TOPICS, odds, 0.0), for_depth)
    tl.store(drawn + chain * size + at, tl.minimum(new, TOPICS - 1), at < stop)


@triton.jit(do_not_specialize=["group", "stride", "size", "words", "height"])
def _move(
    token_documents: tensor, token_words: tensor, token_units: tensor, topics: tensor, drawn: tensor,
    shown: tensor, totals: tensor, spans: tensor, group: tensor, stride: tensor, size: tensor, words: tensor,
    height: tensor, chain_units: tensor, TOKENS: constexpr, WIDTH: constexpr, LANES: constexpr,
) -> None:  # fmt: skip
    chain = tl.program_id(1).to(tl.int64)
    first, stop, unit = _place(chain, spans, group, chain_units)
    token_documents, token_words, token_units = _tokens(
        chain * stride, token_documents, token_words, token_units
    )
    at = first + tl.program_id(0) * TOKENS + tl.arange(0, TOKENS)
    shown, totals = shown + chain * height * WIDTH, totals + chain * LANES
    old, new = (
        tl.load(topics + chain * size + at, at < stop, 0),
        tl.load(drawn + chain * size + at, at < stop, 0),
    )
    moved = old != new
    tl.store(topics + chain * size + at, new, moved)
    units = tl.load(token_units + at, moved, 0)
    _transfer(shown + tl.load(token_words + at, moved, 0).to(tl.int64) * WIDTH, old, new, units, moved)
    document = tl.load(token_documents + at, moved, 0).to(tl.int64) + words
    _transfer(shown + document * WIDTH, old, new, units, moved)
    # Every token would queue for the same few totals, so those of weight 1 are counted here first.
    one = (1 / tl.cast(unit, tl.float64)).to(tl.int64)
    change = tl.histogram(tl.where(units == one, new, old), LANES) - tl.histogram(old, LANES)
    tl.atomic_add(totals + tl.arange(0, LANES), change * one, change != 0, sem="relaxed")
    _transfer(totals, old, new, units.to(tl.int64), moved & (units != one))


@triton.jit
def _transfer(row: tensor, old: tensor, new: tensor, units: tensor, moved: tensor) -> None:
    tl.atomic_add(row + old, -units, moved, sem="relaxed")
    tl.atomic_add(row + new, units, moved, sem="relaxed")
