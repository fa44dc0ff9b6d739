"""A topic model whose point is two matrices of shapes, λ and γ. φ is always optimal for them, and is never stored."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from torchmep.backends.choice import backend_for
from torchmep.backends.counts import SparseCounts
from torchmep.backends.protocol import LOCAL_STEPS, Item, Result, Shapes
from torchmep.core.checks import require_whole
from torchmep.core.errors import InputError
from torchmep.core.limits import require_memory
from torchmep.core.scratch import empty_beside, in_pieces, scratch_of
from torchmep.core.storage import Record
from torchmep.core.threads import thread_count
from torchmep.corpus import Corpus
from torchmep.corpus.matrix import distinct_words
from torchmep.models.config import Recipe
from torchmep.models.conjugate.learner import SVILearner
from torchmep.models.conjugate.objective import ELBO, ConjugateNode, Factors, Pair, in_float64
from torchmep.models.curvature import Hessian
from torchmep.models.protocol import is_inherited_past
from torchmep.models.topic.corpora import counts_of
from torchmep.models.topic.keywords import Keywords, share_keywords
from torchmep.models.topic.model import TopicModel
from torchmep.models.topic.topics import columns_for

_NEGLIGIBLE = 0.01  # of the prior, in a shape
_MANY_DOCUMENTS = 50_000  # with which one update keeps several threads busy


def _parameter(name: str, values: Any, like: Tensor | None = None) -> nn.Parameter:
    tensor = values.detach() if isinstance(values, Tensor) else torch.tensor(np.array(values))
    if like is None:
        like = tensor if tensor.dtype == torch.float64 and isinstance(values, Tensor) else tensor.float()
    tensor = tensor.to(like, copy=True, memory_format=torch.contiguous_format)
    if tensor.dim() != 2 or not tensor.shape[1] or not ((tensor > 1e-20) & (tensor < 1e12)).all():
        raise InputError(f"{name} must be a matrix of positive numbers under 1e12: counts plus the prior")
    return nn.Parameter(tensor)


def _selected(matrix: Tensor, dim: int, order: list[int]) -> Tensor:
    index = torch.tensor(order, dtype=torch.int64, device=matrix.device) % matrix.shape[dim]
    shape = [len(order) if side == dim else size for side, size in enumerate(matrix.shape)]
    return torch.index_select(matrix, dim, index, out=empty_beside(matrix, shape))


class ConjugateTopicModel(TopicModel):
    """A family names its `config_type` and its `factors_type`."""

    factors_type: ClassVar[type[Factors]]
    learner_type = SVILearner
    shared_attributes = (*TopicModel.shared_attributes, "config")
    gamma: nn.Parameter | None

    def __init__(
        self,
        lam: Any,
        gamma: Any = None,
        corpus: Corpus | None = None,
        *,
        vocabulary: Iterable[str] | None = None,
        keywords: Keywords | None = None,
        **settings: Any,
    ) -> None:
        lam = _parameter("lam", lam)
        topics, words = lam.shape
        if vocabulary is None and corpus is not None:
            super().__init__(corpus.vocabulary, corpus.named)
        else:
            given = map(str, range(words)) if vocabulary is None else vocabulary
            super().__init__(distinct_words(given), vocabulary is not None)
        if len(self.vocabulary) != words:
            raise InputError(f"lam has {words:,} columns for a vocabulary of {len(self.vocabulary):,} words")
        self.lam, self.config = lam, self.config_type(**settings | {"topics": topics})
        if self.config.learned():
            raise InputError('a model\'s priors are numbers; to learn them, give "auto" to torchmep.fit')
        if not isinstance(keywords, Keywords | None):
            raise InputError("keywords shape a fit; give them to torchmep.fit")
        self.keywords = keywords
        self.recipe = Recipe(self.config.name, self.config.settings())
        self._factors: Factors | None = None
        self.fingerprint: str | None = None  # of γ's corpus
        self.documents = 0 if corpus is None else len(corpus)  # that λ's counts come from
        self.register_parameter("gamma", None)
        if gamma is not None:
            self.gamma = _parameter("gamma", gamma, self.lam)
            if corpus is None or self.gamma.shape != (len(corpus), topics):
                raise InputError("gamma needs its corpus, with a row a document and a column a topic")
            self.fingerprint = self.fitted_to = self.matched(corpus).fingerprint

    @property
    def topics(self) -> int:
        return len(self.lam)

    @property
    def alpha(self) -> Any:
        """A float, or an array with a value for each topic."""
        return np.array(self.config.alpha) if isinstance(self.config.alpha, list) else self.config.alpha

    @property
    def eta(self) -> float:
        return self.config.eta

    def set_keywords(self, keywords: Keywords | None) -> None:
        self.keywords, self._factors = keywords, None

    def factors(self) -> Factors:
        """Kept, since building them would cost a small corpus a tenth of its step."""
        known, backend = self._factors, backend_for(self.backend, self.lam.device.type)
        current = self.config, len(self.vocabulary), self.documents, backend
        if known is None or (known.config, known.words, known.documents, known.backend) != current:
            boosts = self.keywords.located(self.vocabulary) if self.keywords else None
            known = self._factors = self.factors_type(*current, boosts)
        return known

    def extra_repr(self) -> str:
        sizes = {"topics": self.topics, "words": len(self.vocabulary)}
        sizes |= {} if self.gamma is None else {"documents": len(self.gamma)}
        settings = sizes | self.config.settings() | {"alpha": np.round(self.alpha, 4)}
        return ", ".join(f"{key}={value}" for key, value in settings.items())

    def elbo(self, data: Corpus) -> Tensor:
        """Σ c log z less the factors' divergences from their priors, in nats and float64. Autograd works through it.

        Here z_dv = Σ_k exp(E log θ_dk + E log β_kv).
        """
        return ELBO.apply(self.factors(), self._own(data), self.lam, self.gamma)

    def step(self, data: Corpus) -> None:
        """One batch update in place: the natural-gradient step of size 1."""
        self._update([self], data)

    def phi(self, corpus: Corpus, document: int) -> Tensor:
        """(words, topics): the topic probabilities of each distinct word, in the vocabulary's order."""
        counts = self._own(corpus)
        require_whole("document", document, 0, len(counts) - 1)
        lam, gamma = self._shapes()
        log_rates = self.factors().bead((lam.double(), gamma)).log_rates
        words = counts.words[counts.starts[document] : counts.starts[document + 1]].tolist()
        return (lam[:, words].T.double().digamma() + gamma[document].double().digamma() - log_rates).softmax(
            1
        )

    # The topic-model protocol.

    def expected_counts(self) -> Tensor:
        return self.factors().boosted(self.lam.detach() - self.eta, -1).clamp_(min=0)

    def word_probabilities(self) -> NDArray[np.float64]:
        values = self.lam.numpy(force=True).astype(np.float64)
        values /= values.sum(1, keepdims=True)
        return values

    def infer(self, corpus: Corpus) -> NDArray[np.float64]:
        return self.proportions(self._inferred(counts_of(corpus)).gamma.double())

    def proportions(self, gamma: Tensor) -> NDArray[Any]:
        """The share of each document's tokens that each topic is expected to give."""
        values = gamma.numpy(force=True)
        return values / values.sum(1, keepdims=True)

    def own_proportions(self, corpus: Corpus | None) -> NDArray[Any]:
        if self.gamma is None:
            return super().own_proportions(corpus)
        gamma = self.gamma.detach()
        shares = (
            empty_beside(gamma, gamma.shape) if gamma.is_cpu else gamma.new_empty(gamma.shape, device="cpu")
        )
        for part, target in in_pieces(gamma, shares):
            target.numpy()[:] = self.proportions(part)
        return shares.numpy()

    def relabelled(self, order: Sequence[int]) -> Self:
        twin, order = self.copy(), list(order)
        twin.lam.data = _selected(self.lam.detach(), 0, order)
        twin.set_keywords(self.keywords and self.keywords.relabelled(order))
        if isinstance(self.config.alpha, list):
            twin.config = replace(self.config, alpha=self.alpha[order])
        if twin.gamma is not None:
            twin.gamma.data = _selected(twin.gamma.data, 1, order)
        return twin

    def for_corpus(self, corpus: Corpus) -> Self:
        """A copy with the same topics, and γ inferred for those documents."""
        corpus, twin = self.matched(corpus), self.copy()
        if corpus.is_store and not scratch_of(self.lam):
            require_memory(self.bead_bytes(len(corpus)), f"γ for all of {corpus!r}", "use corpus.blocks()")
        gamma, done = empty_beside(self.lam.detach(), (len(corpus), self.topics)), 0
        for block in corpus.blocks():
            gamma[done : done + len(block)] = self._inferred(counts_of(block)).gamma
            done += len(block)
        twin.gamma, twin.fingerprint = nn.Parameter(gamma), corpus.fingerprint
        return twin

    def on(self, corpus: Corpus) -> Self:
        return self if self.fingerprint == self.matched(corpus).fingerprint else self.for_corpus(corpus)

    def restricted_to(self, words: list[str]) -> Self:
        if words == self.vocabulary:
            return self
        twin = self._with_topics(self.lam.detach()[:, columns_for(self, words)])
        twin.vocabulary, twin.named, twin._factors = words, True, None
        return twin

    def having_seen(self, corpus: Corpus) -> Self:
        """Their expected counts are added to λ, a block at a time."""
        twin, base = self._with_topics(self.lam), self.factors().priors[1]
        for block in corpus.blocks():
            counts = counts_of(self.matched(block))
            bead = twin._start(counts)._replace(lam=twin.lam.detach().clone())
            self.factors().backend.expected_counts(counts, [bead], (0.0, base), local_steps=LOCAL_STEPS)
            twin.lam.data += bead.lam
            twin.documents += len(counts)
        return twin

    def share_priors(self, models: Sequence[Self]) -> list[str]:
        """Where a prior differs among topics, they are aligned first, and each gets the mean of its partners'."""
        for model in models[1:]:
            if np.ndim(model.alpha) or np.ndim(self.alpha) or model.keywords or self.keywords:
                vars(model).update(vars(model.aligned_to(self)))
        notes = share_keywords(models)
        values = {
            key: np.array(np.broadcast_arrays(*(getattr(model.config, key) for model in models)))
            for key in self.config.settings()
        }
        means = {
            key: rows.mean(0).tolist()
            for key, rows in values.items()
            if not np.allclose(rows, rows[0], rtol=1e-5, atol=0)
        }
        config = replace(self.config, **means)
        for model in models:
            model.config = config
        return notes + (
            [f"The models' priors differ, so their means are used: {config.priors_in_words()}."]
            if means
            else []
        )

    def aligned_to(self, reference: Self) -> Self:
        """Under one α that differs among topics, relabelling would change the objective, so nothing is relabelled."""
        reference.require_same_topics(self)
        is_fixed = np.ptp(self.alpha) > 0 and self.config.alpha == reference.config.alpha
        is_fixed = is_fixed and self.keywords == reference.keywords
        return self.copy() if is_fixed else super().aligned_to(reference)

    # The rest of the model protocol.

    def bead_steps(self, beads: Sequence[Self], data: Corpus) -> None:
        if any(is_inherited_past(type(self), "bead_steps", name) for name in ("step", "bead_step")):
            super().bead_steps(beads, data)
        else:
            self._update(beads, data)

    def distance(self, other: Self) -> float:
        """√(KL(q ‖ q′) + KL(q′ ‖ q)) over all factors."""
        return self._divergences([self], [other])[0]

    def distances(self, starts: Sequence[Self], ends: Sequence[Self]) -> list[float]:
        is_changed = is_inherited_past(type(self), "distances", "distance")
        return (super().distances if is_changed else self._divergences)(starts, ends)

    def coast(self, previous: Self, momentum: float) -> None:
        for point, before, prior in zip(
            self._shapes(), previous._shapes(), (self.eta, float(np.min(self.alpha))), strict=True
        ):
            self.factors().backend.coast(point, before, momentum, prior)

    def node(self, data: Corpus) -> ConjugateNode:
        return ConjugateNode.at(self.factors(), self._own(data), self._shapes())

    def estimated_step(self, data: Corpus) -> float:
        """In the parameters' own precision."""
        entropy = self.factors().update(self._own(data), [self._shapes()], with_entropy=True)[0]
        self._mark_updated(len(data))
        return entropy + self.factors().log_normaliser(in_float64(self._shapes()))

    def simplify(self) -> None:
        """Shapes that all but equal their prior become it."""
        for shapes, prior in zip(self._shapes(), self.factors().priors, strict=True):
            least = torch.as_tensor(prior, dtype=torch.float64).to(shapes)
            for (part,) in in_pieces(shapes):
                torch.where(part < least * (1 + _NEGLIGIBLE), least, part, out=part)

    def bead_bytes(self, documents: int | None = None) -> int:
        if documents is None:
            return super().bead_bytes()
        known = 0 if self.gamma is None else len(self.gamma)
        return super().bead_bytes() + (documents - known) * self.topics * self.lam.element_size()

    def hessian(self, data: Corpus) -> Hessian:
        """Relative to the diagonal of the Fisher matrix, without which the shapes' sizes would swamp it."""
        plain = super().hessian(data)
        scale = torch.cat([part.double().polygamma(1).rsqrt().flatten().cpu() for part in self.point()])
        return Hessian(lambda direction: scale * plain.product(scale * direction), plain.size)

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """A few large models go one by one, since each one's update then has all the threads."""
        items, is_large = list(items), self.gamma is not None and len(self.gamma) >= _MANY_DOCUMENTS
        if is_large and 4 * len(items) <= thread_count():
            return list(map(function, items))
        return self.factors().backend.each(function, items)

    def require_comparable(self, other: Self) -> None:
        self.require_same_topics(other)
        mine, theirs = (
            (model.fingerprint, model.config, model.keywords, model.vocabulary) for model in (self, other)
        )
        if self.gamma is None or mine != theirs:
            raise InputError(
                "the two ends need the same priors and words, and γ for one corpus; "
                "use for_corpus(corpus), or torchmep.connect, which sees to all three"
            )
        super().require_comparable(other)

    def record(self) -> Record:
        own = {name: getattr(self, name) for name in ("lam", "gamma", "fingerprint", "documents")}
        own |= {"keywords": self.keywords.record()} if self.keywords else {}
        return super().record() | self.config.settings() | own

    @classmethod
    def from_record(cls, record: Record) -> Self:
        model, settings = (
            cls.__new__(cls),
            {key: record[key] for key in cls.config_type().settings() if key in record},
        )
        ConjugateTopicModel.__init__(model, record["lam"], vocabulary=record["vocabulary"], **settings)
        model.named, model.notes, model.documents = (
            record["named"],
            tuple(record["notes"]),
            record.get("documents", 0),
        )
        model.fingerprint, model.fitted_to = (
            record["fingerprint"],
            record["fitted_to"] or record["fingerprint"],
        )
        if record.get("keywords"):
            model.keywords = Keywords.from_record(record["keywords"])
        if record["gamma"] is not None:
            model.gamma = _parameter("gamma", record["gamma"], model.lam)
        return model

    def _shapes(self) -> Pair:
        assert self.gamma is not None
        return self.lam.detach(), self.gamma.detach()

    def _with_topics(self, lam: Tensor) -> Self:
        twin = self.copy()
        twin.lam, twin.gamma, twin.fingerprint, twin.fitted_to = _parameter("lam", lam), None, None, None
        return twin

    def _update(self, beads: Sequence[Self], data: Corpus) -> None:
        factors, (counts, *_) = self.factors(), [bead._own(data) for bead in beads]
        factors.update(counts, [bead._shapes() for bead in beads])
        for bead in beads:
            bead._mark_updated(len(counts))

    def _mark_updated(self, documents: int) -> None:
        torch.autograd.graph.increment_version(list(self._shapes()))
        vars(self).update(documents=documents, fitted_to=self.fingerprint)

    def _divergences(self, starts: Sequence[Self], ends: Sequence[Self]) -> list[float]:
        rises = self.factors().slopes(*([model._shapes() for model in models] for models in (starts, ends)))[
            :, 1
        ]
        return [math.sqrt(max(rise, 0.0)) for rise in rises]

    def _own(self, corpus: Corpus) -> SparseCounts:
        corpus = self.matched(corpus)
        if self.gamma is None or corpus.fingerprint != self.fingerprint:
            raise InputError("this model's γ does not belong to that corpus; use model.for_corpus(corpus)")
        self.gamma.data = self.gamma.data.contiguous()
        self._require_shapes(counts := counts_of(corpus, self.lam), self.gamma)
        return counts

    def _require_shapes(self, counts: SparseCounts, gamma: Tensor) -> None:
        # The kernels check no bounds, and anyone may assign to a parameter's data.
        needed = self.config.topics, counts.width, len(counts), self.config.topics, self.lam.dtype
        if (*self.lam.shape, *gamma.shape, gamma.dtype) != needed or gamma.element_size() < 4:
            raise InputError(
                "lam must be (topics, words) and gamma (documents, topics), both float32 or float64"
            )

    def _start(self, counts: SparseCounts) -> Shapes:
        factors, lam = self.factors(), self.lam.detach()
        self._require_shapes(counts, gamma := counts.even_gamma(factors.priors[1]).to(lam))
        return Shapes(lam, gamma, factors.topic_log_rates(factors.backend.row_totals(lam)))

    def _inferred(self, counts: SparseCounts) -> Shapes:
        self.factors().backend.infer(
            counts, bead := self._start(counts), self.factors().priors[1], LOCAL_STEPS
        )
        return bead
