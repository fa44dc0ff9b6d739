"""Find given phrases among tokens, and make one token of each."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from torchmep.core.jit import kernel

_MAY_BEGIN, _MAY_FOLLOW = 1, 2


class Found(NamedTuple):
    """Occurrences that do not overlap."""

    starts: np.ndarray
    lengths: np.ndarray
    phrases: np.ndarray  # the number of each one's phrase

    def joined(self, numbers: np.ndarray, first_phrase: int) -> np.ndarray:
        """`numbers` with each phrase's own in place of its first word, and -1 in place of the others."""
        joined = numbers.copy()
        joined[self.starts] = first_phrase + self.phrases
        for offset in range(1, self.lengths.max(initial=0)):
            joined[self.starts[self.lengths > offset] + offset] = -1
        return joined


class Finder:
    """A trie of phrases, whose words are numbers from 1 and below `words`. Number 0 is in no phrase."""

    def __init__(self, phrases: Sequence[Sequence[int]], words: int) -> None:
        children: dict[int, int] = {}  # by node * words + word; the root is node 0
        ending: dict[int, int] = {}
        for number, phrase in enumerate(phrases):
            if 0 in phrase:
                continue
            node = 0
            for word in phrase:
                node = children.setdefault(node * words + word, len(children) + 1)
            ending.setdefault(node, number)
        edges = np.array(sorted(children.items()), np.int64).reshape(-1, 2)
        self._words, self._edges, self._children = words, edges[:, 0].copy(), edges[:, 1].copy()
        self._phrase_at = np.full(len(children) + 1, -1)
        self._phrase_at[list(ending)] = list(ending.values())
        is_first = self._edges < words
        self._after_root, self._roles = np.zeros(words, np.int64), np.zeros(words, np.uint8)
        self._after_root[self._edges[is_first]] = self._children[is_first]
        self._roles[self._edges[is_first]] |= _MAY_BEGIN
        self._roles[self._edges[~is_first] % words] |= _MAY_FOLLOW

    def __call__(self, numbers: np.ndarray) -> Found:
        """The phrases in `numbers`, which end with a 0. Of two that overlap, the one listed earlier is found."""
        roles = self._roles.take(numbers)
        starts = np.flatnonzero((roles[:-1] & _MAY_BEGIN).view(bool) & (roles[1:] >= _MAY_FOLLOW))
        nodes, levels = self._after_root[numbers[starts]], []
        for length in count(2):
            keys = nodes * self._words + numbers[starts + (length - 1)]
            edges = np.searchsorted(self._edges, keys)
            goes_on = self._edges.take(edges, mode="clip") == keys
            starts, nodes = starts[goes_on], self._children[edges[goes_on]]
            phrases = self._phrase_at[nodes]
            levels.append(np.stack([starts, np.full(len(starts), length), phrases])[:, phrases >= 0])
            if not len(starts):
                break
        matches = np.concatenate(levels, axis=1)
        matches = np.ascontiguousarray(matches[:, np.argsort(matches[2], kind="stable")])
        is_joined = np.zeros(matches.shape[1], bool)
        _claim(matches[0], matches[1], np.zeros(len(numbers), bool), is_joined)
        return Found(*matches[:, is_joined])


@kernel
def _claim(starts: np.ndarray, lengths: np.ndarray, is_taken: np.ndarray, is_joined: np.ndarray) -> None:
    """Join each match in turn, unless an earlier one has taken any of its tokens."""
    for match in range(len(starts)):
        tokens, is_free = range(starts[match], starts[match] + lengths[match]), True
        for token in tokens:
            is_free &= not is_taken[token]
        is_joined[match] = is_free
        for token in tokens:
            is_taken[token] |= is_free
