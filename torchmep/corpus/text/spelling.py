"""When two spellings are one word.

Texts are counted by spelling, by rules that know no language. A spelling keeps two marks that a word lacks:
a capital I, which is "ı" in Turkish and "i" elsewhere, and a sign that it followed an apostrophe.
Which word a spelling counts for depends on the vocabulary alone, and so never on the other documents.
"""

import unicodedata
from collections.abc import Callable, Sequence

import regex

AFTER_APOSTROPHE = "’"  # free for this use, since `spelled` makes every apostrophe straight
# Signs inside Ukrainian, Hebrew and Catalan words, at which another tool's or an older model's words may end.
INNER_SIGN = (
    r"[`‘](?<=\p{Cyrillic}.)(?=[яюєї])"
    r"|[\"״](?<=[א-ת].)(?=[א-ת]\b)"
    r"|['׳](?<=[גזץצ].)(?=[א-ת])"
    r"|[•∙‧](?<=l.)(?=l)"
)
_INNER_SIGN = regex.compile(INNER_SIGN)

# Soft hyphens, direction marks and the like are invisible, and must not cut a word or make a new one.
_INVISIBLE = dict.fromkeys("\u00ad\u200e\u200f\u2060\ufeff\ufe0e\ufe0f\u0640", "")
_REPLACED = {**_INVISIBLE, "’": "'", "İ": "i", "™": " "}
# Normalising takes quadratic time in a run of marks, and no language stacks more than thirty.
_SURPLUS_MARKS = regex.compile(r"\p{M}{30}\K\p{M}+")

_VIETNAMESE_TONES = "\u0300\u0301\u0303\u0309\u0323"
_VARIANTS = {
    **dict.fromkeys("أإآٱ", "ا"),
    **dict.fromkeys("يى", "ی"),
    **dict.fromkeys("ةۀہ", "ه"),
    **dict.fromkeys("ʼ`‘׳", "'"),
    **dict.fromkeys("•∙‧", "·"),
    **{"ك": "ک", "״": '"', "ё": "е", "ς": "σ", "ş": "ș", "ţ": "ț", "ß": "ss", "œ": "oe", "i\u0307": "i"},
    **{"եվ": "եւ", "ँ": "ं"},
    **{letter + "\u093c": letter for letter in "कखगजफ"},  # the dot of Hindi's loan words
    **{  # hoà and hòa
        unicodedata.normalize("NFC", first + second + tone): unicodedata.normalize(
            "NFC", first + tone + second
        )
        for first, second in ("oa", "oe", "uy")
        for tone in _VIETNAMESE_TONES
    },
}
# Hebrew points, Arabic vowel signs, joiners, and the stress mark of Cyrillic.
_OPTIONAL_MARKS = regex.compile(r"[\u0591-\u05c7\u064b-\u065f\u0670\u200c\u200d]|\u0301(?<=\p{Cyrillic}.)")
# Folded, each of these would become another common word.
UNFOLDED = frozenset({"على", "إمام", "آلي", "آية", "maße", "maßen", "buße", "bußen", "राज़"})
_GREEK_LETTER = regex.compile(r"[α-ω]")
_GREEK_ACCENTS = regex.compile(r"[\u0300-\u0345]++(?<=\p{Greek}\p{M}+)")


def spelled(text: str) -> str:
    """Composed (NFKC), and in lower case but for I. Unlike case folding, this keeps ß."""
    if text.isascii():
        return _lower_but_for_i(text)
    composed = unicodedata.normalize("NFC", _SURPLUS_MARKS.sub("", text) if len(text) > 100 else text)
    for character, replacement in _REPLACED.items():
        composed = composed.replace(character, replacement)
    return unicodedata.normalize("NFKC", _lower_but_for_i(unicodedata.normalize("NFKC", composed)))


def normalised(text: str) -> str:
    """Composed (NFKC) and in lower case."""
    return unmarked(spelled(text))


def unmarked(spelling: str) -> str:
    return spelling.replace("I", "i").replace(AFTER_APOSTROPHE, "")


def _lower_but_for_i(text: str) -> str:
    return "I".join(map(str.lower, text.split("I")))


def with_dotless_i(spelling: str) -> str:
    return spelling.replace("I", "ı").replace(AFTER_APOSTROPHE, "")


def _without_variants(text: str) -> str:
    for variant, usual in _VARIANTS.items():
        if variant[-1] in text:  # one character is found much faster
            text = text.replace(variant, usual)
    return _OPTIONAL_MARKS.sub("", text)


def without_greek_accents(text: str) -> str:
    """Capitals have none. Words that differ only in their accent, as νόμος and νομός do, are two words."""
    if not _GREEK_LETTER.search(text):
        return text
    return unicodedata.normalize("NFC", _GREEK_ACCENTS.sub("", unicodedata.normalize("NFD", text)))


def on_each(change: Callable[[str], str], words: Sequence[str]) -> list[str]:
    """Much faster than a call for each word."""
    text = "\n".join(words)
    if (changed := change(text)) == text:
        return list(words)
    lines = changed.split("\n")
    return lines if len(lines) == len(words) else list(map(change, words))


def folded(words: Sequence[str]) -> list[str]:
    """A key for each word, which its variants share. It is not fit to be shown."""
    keys = on_each(_without_variants, words)
    if UNFOLDED.isdisjoint(words):
        return keys
    return [word if word in UNFOLDED else key for word, key in zip(words, keys, strict=True)]


def at_inner_signs(spellings: Sequence[str]) -> dict[int, list[str]]:
    """The parts of those that have any, by their place."""
    signed = [place for place, word in enumerate(spellings) if not word.isalnum()]
    if not _INNER_SIGN.search("\n".join([spellings[place] for place in signed])):
        return {}
    return {place: parts for place in signed if len(parts := _INNER_SIGN.split(spellings[place])) > 1}


def which_may_vary(spellings: Sequence[str]) -> list[int]:
    return [place for place, word in enumerate(spellings) if "I" in word or not word.isascii()]
