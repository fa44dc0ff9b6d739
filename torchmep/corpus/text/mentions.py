"""Mentions, e-mail addresses and the retweet mark.

They stay among the tokens, marked, because a model of format version 1 counts the words in them.
"""

import numpy as np
import regex

from torchmep.corpus.text.spelling import on_each
from torchmep.corpus.text.tokens import BREAK, Tokens

MARK = "＠"  # free for this use, since `spelled` makes it a plain @
_RETWEET = "rt"
_DOMAIN = r"[\w-]++(?:\.[\w-]++)++"
_EMAIL = rf"(?<![\w.+-])[\w.+-]++@(?=[\w.-]*\.\p{{L}}{{2}}){_DOMAIN}"
_TIME_OR_AMOUNT = r"\d[\d.,:]*+(?:[ap]m|[hkmp]|[kmg]?hz|fps|mph)?\b"  # after an @ that means "at"
# Not inside a word, as in amig@s and P@10. A handle on Mastodon ends with its server.
_HANDLE = rf"@(?:(?<![\w@].)|(?<=\b{_RETWEET}.))(?!{_TIME_OR_AMOUNT})\w++(?:\.\w++)*+(?:@{_DOMAIN})?"
_MENTION = regex.compile(f"{_HANDLE}|{_EMAIL}")


def with_mentions_marked(text: str) -> str:
    """Few lines have an @, and only those are searched."""
    lines = text.split("\n")
    places = [place for place, line in enumerate(lines) if "@" in line]
    marked = on_each(lambda some: _MENTION.sub(rf" {MARK}\g<0> ", some), [lines[place] for place in places])
    for place, line in zip(places, marked, strict=True):
        lines[place] = line
    return "\n".join(lines)


def with_retweets_marked(tokens: Tokens) -> Tokens:
    """Only an "RT" before a handle is the mark. That of "RT-PCR" or "Rt Hon" is a word."""
    numbers, spellings = tokens.numbers, tokens.spellings
    if _RETWEET not in spellings:
        return tokens
    places = np.flatnonzero(numbers == spellings.index(_RETWEET))
    has_colon = (numbers[places + 1] == 0) & ~np.isin(places + 2, tokens.starts)
    is_handle = np.array([spelling.startswith(f"{MARK}@") for spelling in spellings])
    marks = places[is_handle[numbers[places + 1 + has_colon]]]
    numbers[marks] = len(spellings)
    return Tokens(numbers, tokens.starts, [*spellings, MARK + _RETWEET]) if len(marks) else tokens


def without_mentions(spellings: list[str]) -> list[str]:
    """A break stands for each."""
    if MARK not in "".join(spellings):
        return spellings
    return [BREAK if spelling.startswith(MARK) else spelling for spelling in spellings]


def unmentioned(spelling: str) -> str:
    """The text of a mention, in a form whose words count."""
    return spelling.removeprefix(MARK).replace("@", " ")
