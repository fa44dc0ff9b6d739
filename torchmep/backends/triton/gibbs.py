"""The reference's sweep, for all chains in each launch.

During a sweep the counts are integers, in units so small that no weight is rounded. The order of the
atomic additions then cannot change a chain.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor

from torchmep.backends.counts import SparseCounts
from torchmep.backends.protocol import FEWEST_TOKENS, MOMENTUM, Boosts
from torchmep.backends.torch.gibbs import TorchChains
from torchmep.backends.triton.launching import blocks, launch, power_of_two

_DRAWN = 1024  # (token, column) pairs in a program
_MOVED = 512  # tokens in a program
_SHOWN = 1024  # counts in a program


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
        self.units, self.drawn = (self.weights / self.unit).to(kind), torch.empty_like(self.topics)
        self.columns = min(max(8, power_of_two(math.isqrt(topics))), 32)
        width = self.columns * blocks(topics, self.columns)
        self.shown = self.units.new_empty(*self.tables.shape[:2], width)
        self.keys = torch.tensor([self._key(chain, 1) // 2 for chain in range(len(seeds))], device=device)

    def sweep(self, number: int, alpha: Tensor, eta: Tensor, temperature: float, momentum: bool) -> None:
        (chains, height, topics), width, words = self.tables.shape, self.shown.shape[2], len(self.by_word[0])
        priors = torch.zeros(chains, width + self.columns, dtype=torch.float32)
        priors[:, :topics], priors[:, width] = alpha, eta
        priors = priors.to(self.shown.device, non_blocking=True)
        lanes, size = max(32, power_of_two(width)), len(self.units)
        totals = self.keys.new_zeros(chains, lanes)
        shape = {"WIDTH": width, "LANES": lanes}

        rows, tokens = blocks(_SHOWN, lanes), _DRAWN // self.columns
        tables, numbers = (
            (self.tables, self.previous, self.shown, totals),
            (MOMENTUM * momentum, FEWEST_TOKENS),
        )
        grid = blocks(height, rows), chains
        launch(_show, grid, *tables, words, height, self.unit, *numbers, TOPICS=topics, ROWS=rows, **shape)
        if self.boosts:
            self._boost(self.boosts, totals)
        state = self.documents, self.words, self.units, self.topics, self.drawn, self.shown, totals
        for group in pairwise([0, *accumulate(self.sizes)]):
            shared, length = (*state, *group, size, words, height, self.unit), group[1] - group[0]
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
        self.tables.add_(self.shown[..., :topics], alpha=self.unit)

    def _boost(self, boosts: Boosts, totals: Tensor) -> None:
        """They are shown and taken back with the lead."""
        units = (boosts.amounts / self.unit).round().expand(len(totals), -1)
        for table, amounts in (self.shown, units), (self.tables, -units * self.unit):
            table.flatten(1).index_add_(1, boosts.words * table.shape[2] + boosts.topics, amounts.to(table))
        totals.index_add_(1, boosts.topics, units.to(totals))


@triton.jit(do_not_specialize=["words", "height", "fewest"])
def _show(
    tables: tensor, previous: tensor, shown: tensor, totals: tensor,
    words: tensor, height: tensor, unit: tensor, momentum: tensor, fewest: tensor,
    TOPICS: constexpr, ROWS: constexpr, WIDTH: constexpr, LANES: constexpr,
) -> None:  # fmt: skip
    """Show the counts with their lead. `tables` keeps minus the lead, until `shown` is added to it again."""
    chain, k = tl.program_id(1).to(tl.int64), tl.arange(0, LANES)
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


@triton.jit(do_not_specialize=["first", "stop", "size", "words", "height", "number"])
def _draw(
    token_documents: tensor, token_words: tensor, token_units: tensor, topics: tensor, drawn: tensor,
    shown: tensor, totals: tensor, first: tensor, stop: tensor, size: tensor, words: tensor, height: tensor,
    unit: tensor, priors: tensor, keys: tensor, number: tensor, power: tensor,
    TOPICS: constexpr, COLUMNS: constexpr, DEPTH: constexpr, TOKENS: constexpr, WIDTH: constexpr, LANES: constexpr,
) -> None:  # fmt: skip
    """The topics lie in a grid. A token draws a column and then a topic in it, so both running sums are short."""
    chain = tl.program_id(1).to(tl.int64)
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


@triton.jit(do_not_specialize=["first", "stop", "size", "words", "height"])
def _move(
    token_documents: tensor, token_words: tensor, token_units: tensor, topics: tensor, drawn: tensor,
    shown: tensor, totals: tensor, first: tensor, stop: tensor, size: tensor, words: tensor, height: tensor,
    unit: tensor, TOKENS: constexpr, WIDTH: constexpr, LANES: constexpr,
) -> None:  # fmt: skip
    chain, at = tl.program_id(1).to(tl.int64), first + tl.program_id(0) * TOKENS + tl.arange(0, TOKENS)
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
