"""What the string needs of a model."""

import functools
import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import torch
from torch import Tensor, nn

from torchmep.backends.choice import backend_for
from torchmep.backends.protocol import Backend, Item, Result
from torchmep.backends.torch.backend import between
from torchmep.core.errors import InputError
from torchmep.core.files import FilePath
from torchmep.core.scratch import in_pieces
from torchmep.core.storage import Record, write_record
from torchmep.models.config import Recipe
from torchmep.models.copying import independent_copy
from torchmep.models.curvature import Hessian, autograd_hessian
from torchmep.models.saving import own_part

M = TypeVar("M", bound="Model")


def norm(tensors: Iterable[Tensor]) -> float:
    return math.hypot(*(float(torch.linalg.vector_norm(tensor, dtype=torch.float64)) for tensor in tensors))


@functools.lru_cache(maxsize=1000)
def is_inherited_past(cls: type, member: str, changed: str) -> bool:
    """Whether `member` comes from a parent that knew nothing of this class's `changed`."""
    owner, changer = (next(base for base in cls.__mro__ if name in vars(base)) for name in (member, changed))
    return not issubclass(owner, changer)


class Node(Protocol):
    """A point of the certified path: assignments φ, with every other factor optimal for them.

    Its ELBO is A + the entropy of φ, where A is a convex function of φ's expected statistics.
    """

    @property
    def elbo(self) -> float: ...

    @property
    def log_normaliser(self) -> float:
        """A"""

    def slopes(self, other: Self) -> tuple[float, float]:
        """A's slope here on the line to `other`, and how much steeper it is there."""


@dataclass(frozen=True)
class Pairing(Generic[M]):
    """Copies of two models that climb one objective, and the data that defines it."""

    first: M
    second: M
    data: Any
    sampled: bool = False  # the data is a sample of what was given
    scope: str = ""  # which part of the data that is, in words
    notes: tuple[str, ...] = ()  # what had to be done, in plain sentences
    details: dict[str, float] = field(default_factory=dict)


class Model(nn.Module, ABC):
    """A point on an objective that is to be maximised.

    The point is the module's parameters, and every blend of two points must be valid. A subclass must
    give `elbo` and `step`; the other methods have defaults. `torchmep.check_model` tests one.

    Example:
        >>> import torch
        >>> class Hill(torchmep.Model):
        ...     def __init__(self, x):
        ...         super().__init__()
        ...         self.x = torch.nn.Parameter(torch.tensor(x))
        ...     def elbo(self, data):
        ...         return -self.x**2
        ...     def step(self, data):
        ...         self.x.data /= 2
        >>> torchmep.connect(Hill(-1.0), Hill(2.0)).barrier < 1e-6
        True
    """

    kind: ClassVar[str] = ""  # names the class in saved files; never inherited
    shared_attributes: ClassVar[tuple[str, ...]] = ()  # those that no step changes, which copies may share
    unit: ClassVar[str] = "observation"
    resolution: ClassVar[float] = 1e-5  # two optima with a smaller `shift` are one

    reads: ClassVar[str] = ""  # the data that the command line gives it: "corpus", "points" or none
    config_type: ClassVar[Any]  # a family's dataclass of settings; without one, they go to the constructor
    backend: str = "auto"  # which copies keep, and files do not
    recipe: Recipe | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.kind = vars(cls).get("kind", f"own {cls.__qualname__}")

    @abstractmethod
    def elbo(self, data: Any) -> Tensor:
        """The objective, as a scalar."""

    @abstractmethod
    def step(self, data: Any) -> None:
        """One ascent step, in place."""

    def bead_step(self, data: Any) -> None:
        """The step that a bead takes. One that overshoots should be damped here."""
        self.step(data)

    def bead_steps(self, beads: Sequence[Self], data: Any) -> None:
        """The steps of several beads, for a model that can take them at once."""
        for bead in beads:
            bead.bead_step(data)

    def observations(self, data: Any) -> float:
        """What per-observation figures are divided by."""
        return 1

    def flat_level(self, other: Self, data: Any) -> float:
        """The deepest dip, in nats, on a path to `other` that still counts as flat."""
        return 1e-3 * self.observations(data)

    def distance(self, other: Self) -> float:
        """The length of the straight line to a model nearby."""
        return self.euclidean_distance(other)

    def distances(self, starts: Sequence[Self], ends: Sequence[Self]) -> list[float]:
        return [start.distance(end) for start, end in zip(starts, ends, strict=True)]

    def shift(self, other: Self) -> float:
        """How much two aligned models differ, free of units."""
        return self.euclidean_distance(other) / max(norm(self.point()), norm(other.point()), 1.0)

    def aligned_to(self, reference: Self) -> Self:
        """A copy, relabelled by a symmetry of the objective to lie nearest to `reference`."""
        return self.copy()

    def perturb(self, generator: torch.Generator) -> None:
        """Move a little at random, in place, so that further steps leave a saddle."""
        for parameter in self.point():
            noise = torch.randn(parameter.shape, generator=generator).to(parameter)
            parameter.add_(0.01 * noise * (parameter.square().mean().sqrt() or 1.0))

    def coast(self, previous: Self, momentum: float) -> None:
        """Move on by `momentum` times the way from `previous`, which becomes the old point.

        It only speeds things up, and the result must stay valid, so by default nothing moves.
        """

    def node(self, data: Any) -> Node:
        """This point's node of the barrier bound. Only a conditionally conjugate model overrides it."""
        raise NotImplementedError

    def estimated_step(self, data: Any) -> float:
        """Take a step, and return about the ELBO of the node that it passes, up to a constant.

        A model for which that costs far less than a node overrides it. It steers the search, and proves nothing.
        """
        raise NotImplementedError

    def simplify(self) -> None:
        """Round what makes no difference, in place, so that a large bead takes less room in a file."""

    def hessian(self, data: Any) -> Hessian:
        """Products with the objective's Hessian, in the units in which curvature is to be reported."""
        return autograd_hessian(lambda: self.elbo(data), [p for p in self.parameters() if p.requires_grad])

    def restarted(self, data: Any, seed: int) -> Self:
        """The same model from a random start. It need not have climbed yet."""
        raise InputError(
            f"a {type(self).__name__} cannot be restarted; give it a restarted(data, seed) method"
        )

    def describe(self) -> list[str]:
        """A few lines on this fit, for the terminal."""
        return []

    def scalars(self) -> dict[str, Any]:
        """Figures of this fit beyond its ELBO, for `result.json`."""
        return {}

    def convexity_checks(self, optima: Sequence[Self], seed: int) -> Any:
        """A search for violations of convexity, if the model has one; see `analysis.convexity.Checks`."""

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Do work on several copies of this model. One whose steps release the GIL may use threads."""
        return list(map(function, items))

    def paired_with(self, other: Self, data: Any, most_bytes: float, seed: int) -> Pairing[Self]:
        """Both models made ready for one string on `data`, whose parameters may take `most_bytes` each."""
        self.require_comparable(other)
        return Pairing(self.copy(), other.copy(), data)

    def require_comparable(self, other: Self) -> None:
        """Raise unless blends of the two models make sense."""
        shapes = [[(tuple(p.shape), p.dtype, p.device) for p in model.point()] for model in (self, other)]
        if type(self) is not type(other) or shapes[0] != shapes[1]:
            raise InputError("the two ends must be the same kind of model, with one shape, type and device")

    @classmethod
    def from_recipe(cls, recipe: Recipe, data: Any) -> Self:
        """A random start. The constructor gets the settings, and `data` and `seed` if it names them."""
        signature, offered = inspect.signature(cls), {"data": data, "seed": recipe.seed}
        arguments = {
            name: value for name, value in offered.items() if name in signature.parameters
        } | recipe.settings
        try:
            signature.bind(**arguments)
        except TypeError as error:
            raise InputError(f"{cls.__name__}{signature} does not take these settings: {error}") from None
        return cls(**arguments) if "seed" in arguments else cls(**arguments).restarted(data, recipe.seed or 0)

    def record(self) -> Record:
        """What `from_record` needs. Parameters and plain attributes that it leaves out are saved anyway."""
        return {}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        model = cls.__new__(cls)
        Model.__init__(model)
        return model

    def saved(self) -> Record:
        """All that a file holds."""
        record = self.record()
        extra: Record = {"$recipe": self.recipe and asdict(self.recipe)}
        if self.kind.startswith("own ") or not record:
            extra["$own"] = own_part(self, self.from_record(record))
        return record | extra

    def save(self, path: FilePath) -> None:
        """Write a safetensors file that `torchmep.load` reads.

        Args:
            path: The file, which is written whole or not at all.

        Example:
            >>> model.save("model.safetensors")
        """
        write_record(path, self.kind, self.saved())

    def point(self) -> Iterator[Tensor]:
        """The parameters, detached."""
        return (parameter.detach() for parameter in self.parameters())

    def bead_bytes(self, documents: int | None = None) -> int:
        """The bytes of the parameters: now, or once the model is on that many documents."""
        return sum(parameter.nbytes for parameter in self.point())

    def value(self, data: Any) -> float:
        """The objective as a float, with no graph."""
        with torch.no_grad():
            value = float(self.elbo(data))
        if not math.isfinite(value):
            raise InputError(
                f"the objective is {value} at an end or between the ends; it must be finite there"
            )
        return value

    def euclidean_distance(self, other: Self) -> float:
        return norm(a - b for a, b in zip(self.point(), other.point(), strict=True))

    def towards(self, other: Self, fraction: float) -> Self:
        """A new model, that fraction of the way along the straight line to `other`."""
        blend = self.copy()
        for pair in zip(blend.point(), other.point(), strict=True) if fraction else ():
            for target, there in in_pieces(*pair):
                target.copy_(between(target, there, fraction))
        return blend

    def copy(self) -> Self:
        """A model with parameters and state of its own. Only data, and `shared_attributes`, stay shared."""
        return independent_copy(self, self.shared_attributes)

    def with_state(self, state: Record) -> Self:
        twin = self.copy()
        twin.load_state_dict(state)
        return twin


def has_estimates(model: Model) -> bool:
    """A subclass that changes the objective or the steps does not inherit them."""
    cls = type(model)
    return cls.estimated_step is not Model.estimated_step and not any(
        is_inherited_past(cls, "estimated_step", name) for name in ("elbo", "step", "bead_step")
    )


def backend_of(model: Model) -> Backend:
    return backend_for(model.backend, next(model.parameters()).device.type)


def require_model(model: Any) -> None:
    if not isinstance(model, Model):
        raise InputError(
            f"expected a torchmep model, not {type(model).__name__}; import another tool's fit with "
            "LDAVariational.from_sklearn, from_gensim or from_tomotopy, and open a file with torchmep.load"
        )
