"""The names that a user gives to topics. Imports no torch."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from torchmep.core.errors import InputError

UNSUPPORTED = " (unsupported)"  # after a name that the corpus does not bear out


def clean_name(name: Any) -> str:
    if not isinstance(name, str):
        raise InputError(f"a topic's name is text, not {name!r}")
    return " ".join(name.split())


def topic_number(topic: Any, names: Sequence[str]) -> int:
    """Of a topic that is given by its number or its name."""
    if isinstance(topic, str) and names.count(topic) == 1:
        return names.index(topic)
    if isinstance(topic, Integral) and not isinstance(topic, bool) and 0 <= int(topic) < len(names):
        return int(topic)
    raise InputError(
        f"there is no topic {topic!r}; give a number from 0 to {len(names) - 1}, or a topic's name"
    )


def with_names(given: Sequence[str], shown: Sequence[str], changes: Mapping[Any, str]) -> tuple[str, ...]:
    """The `given` names after the changes. Topics are known by their numbers, or as they are `shown`."""
    if not isinstance(changes, Mapping):
        raise InputError('give the names as a dictionary, such as {3: "war"}')
    names = list(given or [""] * len(shown))
    for topic, name in changes.items():
        names[topic_number(topic, shown)] = clean_name(name)
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            topics = [topic for topic, own in enumerate(names) if own == name]
            raise InputError(
                f"topics {topics} would all be called {name!r}; to join them, use merged({topics})"
            )
    return tuple(names) if any(names) else ()


def groups_after(merges: Sequence[Any], shown: Sequence[str]) -> list[list[int]]:
    """For each topic after the merges, those that it was made of. It takes the place of the first of them."""
    if not merges or any(isinstance(group, str) or not isinstance(group, Iterable) for group in merges):
        raise InputError("give the topics to merge as a list, as in merged([3, 7])")
    groups = [sorted(topic_number(topic, shown) for topic in group) for group in merges]
    taken = {topic for group in groups for topic in group}
    if min(map(len, groups)) < 2 or len(taken) < sum(map(len, groups)):
        raise InputError("a merge takes at least two topics, and each topic only once")
    return sorted(groups + [[topic] for topic in range(len(shown)) if topic not in taken])
