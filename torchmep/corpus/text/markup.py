"""Take HTML, XML, Markdown and BBCode out of texts, and leave "a < b and c > d" in.

An HTML parser would take that for a tag, and a text is seldom a whole page. So only what is surely markup goes.
No pattern reads past the start of its next match, which keeps the time linear.
"""

import html
import re
from collections.abc import Iterable
from typing import Any

_ESCAPES = 3  # a feed may escape its HTML, and an export that again
# These are tags even where nothing closes them.
_HTML_NAMES = frozenset(
    """
    a b blockquote body br center code dd div dl dt em font h1 h2 h3 h4 h5 h6 head hr html i img li ol p pre
    small span strong sub sup table tbody td th thead tr tt u ul wbr
    """.split()  # noqa: SIM905
)
_WITHIN_WORDS = ("span", "wbr")  # sites cut words and web addresses with these, and show no gap
_WITHIN_SENTENCES = (
    "a",
    "b",
    "code",
    "em",
    "font",
    "i",
    "italic",
    "small",
    "strong",
    "sub",
    "sup",
    "tt",
    "u",
)
_NAME = r"[A-Za-z][\w:.-]*+"
_VALUE = r"""(?:""[^\s"<>]++""|\\?"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++)"""
_UNSHOWN = re.compile(
    r"<(?:!--(?:(?!<!--).)*?-->|(script|style)\b[^<>]*+>(?:(?!<\1\b).)*?</\1\s*+>"
    r"|!\[(?:CDATA\[|(?:end)?if[^<>]*+>)|!doctype[^<>]*+>|\?xml[^<>]*+>)",
    re.DOTALL | re.IGNORECASE,
)
_TAG = re.compile(rf"</?({_NAME})((?:(?:\s++|(?<=[\"']))[\w:.@-]++(?:\s*+=\s*+{_VALUE}?+)?+)*+)\s*+/?>")
_CUT_OFF_TAG = re.compile(rf"<{_NAME}\s++[\w:-]++=[\"'][^<>]*+\Z")
_END_TAG = re.compile(rf"</({_NAME})")
_ENTITY = re.compile(r"&(?:(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[Xx][0-9A-Fa-f]{1,6});|nbsp)")
_R_ESCAPE = re.compile(r"<U\+([0-9A-F]{4,8})>")  # for a letter that the file's encoding lacks
_MARKDOWN_LINK = re.compile(
    r"""\[([^\[\]]*+)\]\((?=[^\s()]*?[/.#:])(?:[^\s()\[]|\([^\s()]*+\))++(?:\s++"[^"\[]*+")?\)"""
)
_BBCODE = re.compile(
    r"\[/?(?:b|i|u|s|url|img|quote|code|color|size|font|list|center|spoiler|email|youtube|\*)(?:[= :][^\[\]]*+)?\]",
    re.IGNORECASE,
)


def without_markup(documents: Iterable[Any]) -> list[Any]:
    """Lists of tokens stay as they are."""
    return [
        _plain(text) if isinstance(text, str) and ("<" in text or "&" in text or "]" in text) else text
        for text in documents
    ]


def _plain(marked_up: str) -> str:
    text = (
        _R_ESCAPE.sub(lambda code: f"&#x{int(code[1], 16):x};", marked_up)
        if "<U+" in marked_up
        else marked_up
    )
    for _ in range(_ESCAPES):
        text = _without_tags(text) if "<" in text else text
        escaped, text = text, _ENTITY.sub(_character, text) if "&" in text else text
        if text == escaped:
            break
    if "](" in text:
        text = _MARKDOWN_LINK.sub(r" \1 ", _MARKDOWN_LINK.sub(r" \1 ", text))  # a link may hold an image
    if "[/" in text:
        text = _BBCODE.sub(" ", text)
    return marked_up if text == marked_up else text


def _character(entity: re.Match[str]) -> str:
    """Left to itself, `unescape` would find "&not" in "&nothing;"."""
    character = html.unescape(entity[0])
    return character if len(character) <= 2 else entity[0]


def _without_tags(text: str) -> str:
    closed = {name.lower() for name in _END_TAG.findall(text)}

    def replacement(tag: re.Match[str]) -> str:
        name, attributes = tag[1].lower(), tag[2].split()
        is_plain_html = name in _HTML_NAMES and all("=" in attribute for attribute in attributes)
        is_tag = is_plain_html or name in closed or tag[0].endswith(("/>", '">', "'>")) or '="' in tag[2]
        if not is_tag:
            return tag[0]
        return "" if name in _WITHIN_WORDS else " " if name in _WITHIN_SENTENCES else "\n\n"

    text = _UNSHOWN.sub(" ", text)
    return _CUT_OFF_TAG.sub("", _TAG.sub(replacement, text)).replace("]]>", " ")
