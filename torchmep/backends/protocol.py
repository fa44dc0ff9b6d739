"""What a back end gives. It knows no prior and no family, so all conjugate topic models share it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from torchmep.backends.counts import SparseCounts

Item = TypeVar("Item")
Result = TypeVar("Result")
Sweep = Callable[[int, Tensor, Tensor, float, bool], None]  # as `Chains.sweep`

LOCAL_STEPS = 100  # at most, for one document's γ
LOCAL_TOLERANCE = 1e-3  # a document has converged when its γ moves less than this, on average over topics
KEPT_HEIGHT = 0.2  # the least share of its height above the bound that an entry keeps in `coast`
MOMENTUM = 0.9  # of the sweeps
FEWEST_TOKENS = 16  # in a row that gets momentum; rarer words and shorter documents have only small counts
POWERS = 6  # iterations that find a parting


class Shapes(NamedTuple):
    """One bead. Word v of document d belongs to topic k with odds exp(ψ(γ_dk) + ψ(λ_kv) − log_rates_k)."""

    lam: Tensor  # (topics, words)
    gamma: Tensor  # (documents, topics), contiguous
    log_rates: Tensor  # (topics,)


class Tokens(NamedTuple):
    """One chain's tokens, in the back end's own order. A count above 32 is shared among 32 of them."""

    document: Tensor
    word: Tensor
    weight: Tensor
    topic: Tensor


class Boosts(NamedTuple):
    """Fixed extra counts, as of keywords, that a draw adds to n_kv and n_k. No table of counts shows them."""

    topics: Tensor  # int64
    words: Tensor  # int64
    amounts: Tensor  # float64


class Partings(NamedTuple):
    sides: Tensor  # (words, topics), bool: the half that each topic's tokens of that word go to
    gains: (
        Tensor  # (topics,), on the CPU: in how much more often than chance two tokens of one share a document
    )


class Chains(Protocol):
    """Independent collapsed Gibbs chains over one corpus. Every sequence has an item a chain.

    A token draws a topic with odds ((η + n_kv)(α_k + n_dk) / (Vη + n_k))^(1 / temperature), without its own
    count. A chain depends on its seed alone: not on the threads, nor on the other chains.
    """

    @property
    def by_word(self) -> Sequence[Tensor]:
        """(words, topics) counts"""

    @property
    def by_document(self) -> Sequence[Tensor]:
        """(documents, topics) counts"""

    def sweep(self, number: int, alpha: Tensor, eta: Tensor, temperature: float, momentum: bool) -> None:
        """Every token draws once. `alpha` is (chains, topics) and `eta` is (chains,), both on the CPU.

        With momentum, a count that went from p to n in the last sweep is shown as
        n + MOMENTUM (n − p) min(n, p) / (max(n, p) + 1). The last factor keeps it positive and damps noise.
        """

    def accumulate(self) -> None:
        """Add the counts to the running sums."""

    def sums(self, chain: int) -> tuple[Tensor, Tensor]:
        """The running sums by word and by document."""

    def tokens(self, chain: int) -> Tokens: ...

    def deal(self, chain: int, topics: Tensor) -> None:
        """Give each of the chain's `tokens` that topic, and count again."""

    def state(self) -> list[Any]:
        """The arrays or tensors that hold everything."""

    def restore(self, state: list[Any]) -> None: ...


class Backend(Protocol):
    name: str

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Independent pieces of work, side by side where that helps."""

    def batches(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        """Beads or chains, in the groups that are best given to one call."""

    def expected_counts(
        self,
        counts: SparseCounts,
        beads: Sequence[Shapes],
        bases: tuple[float, Tensor],
        *,
        local_steps: int = 0,
        with_entropy: bool = False,
    ) -> list[float]:
        """Overwrite each bead's λ and γ with the expected counts, plus a number for λ and a (topics,) row for γ.

        First γ alone takes up to `local_steps`. Returns the assignments' entropies, if asked.
        """

    def infer(self, counts: SparseCounts, bead: Shapes, base: Tensor, steps: int) -> None:
        """Local steps: update each document's γ in place until it converges, at most `steps` times."""

    def chains(
        self,
        counts: SparseCounts,
        topics: int,
        seeds: Sequence[int],
        device: Any,
        boosts: Boosts | None = None,
    ) -> Chains:
        """A chain for each seed, with its tokens dealt at random. All have the same boosts."""

    def together(self, members: Sequence[Chains]) -> Sweep:
        """One sweep for single chains over different documents, with the same words and number of topics.

        Each goes as it would alone. From now on they may sweep only through this.
        """

    def partings(self, tokens: Tokens, tables: tuple[Tensor, Tensor], stride: int, seed: int) -> Partings:
        """Part every topic by the leading singular vector of its documents × words. The tables are a chain's.

        Of every `stride`-th document, the even ones find the partings and the odd ones weigh them.
        """

    def row_totals(self, matrix: Tensor) -> Tensor: ...

    def log_gamma_sum(self, values: Tensor) -> float:
        """Σ log Γ, of float64."""

    def digamma_slopes(self, starts: Sequence[Tensor], ends: Sequence[Tensor]) -> NDArray[np.float64]:
        """(pairs, 2): Σ (end − start) ψ(start), and Σ (end − start) (ψ(end) − ψ(start))."""

    def blend(self, tensors: Sequence[Tensor], below: Sequence[int], fractions: Sequence[float]) -> None:
        """Each inner tensor i + 1 becomes the point `fractions[i]` of the way from `below[i]` to the next."""

    def coast(self, point: Tensor, previous: Tensor, momentum: float, bound: float) -> None:
        """point += momentum · (point − previous), staying above `bound`. `previous` becomes the old point."""
