"""An estimate, in linear time, of the visible text of HTML that exceeds the parser's limits.

It has no cascade: any concealing declaration counts. That is safe because the text that it drops
is still scored, in the message's second reading.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from spamfilter.mail.declarations import find_techniques
from spamfilter.mail.visibility import OVERRIDDEN_BY

MAX_RULES, MAX_CSS_LENGTH = 20_000, 2_000_000
MAX_DISTINCT_TAGS = 10_000
"""Any further tag conceals nothing."""

_RULE = r"(?<![^{}])([^{}]*+)\{([^{}]{6,}+)\}"
_SELECTOR_KEY = r"[.#=\[][\"']?([\w-]++)|^\s*+(\w++)\s*+$"
_TAG_NAME = re.compile(rb"<(/?)([a-z][^\s/>]*+)")
_STYLE = re.compile(r"""\sstyle\s*+=\s*+(?:"([^"]*+)|'([^']*+)|([^\s>]*+))""")
_BACKGROUND = re.compile(r"""(?:bgcolor|background(?:-color|-image)?)\W++(?!fff|white|transp)""")
_WHITE_FONT = re.compile(r"\scolor\W++(?:fff|white)")
_VOID = frozenset(b"area base br col hr img input link meta source wbr html body".split())
_ON_BACKGROUND = "background"
"""In an element's state beside its techniques: white text is visible in it."""
_VISIBLE = frozenset([_ON_BACKGROUND])


class VisibilityTracker:
    """The stack of open elements, each with the techniques that conceal its content."""

    def __init__(self, css: str) -> None:
        self._stack: list[tuple[bytes, frozenset[str]]] = [(b"", frozenset())]
        self._states: dict[tuple[bytes, frozenset[str]], frozenset[str]] = {}
        self._open_counts: dict[bytes, int] = defaultdict(int)
        self._techniques_by_key: dict[str, set[str]] = defaultdict(set)
        for rule in islice(re.finditer(_RULE, css[:MAX_CSS_LENGTH].lower()), MAX_RULES):
            if techniques := find_techniques(rule[2]):
                for selector in rule[1].split(",", 100):
                    for key in re.findall(_SELECTOR_KEY, selector[-200:])[-1:]:
                        self._techniques_by_key["".join(key)].update(techniques)

    def feed_tag(self, tag: bytes) -> bool:
        """Returns whether the text after `tag`, which may be any markup, is visible."""
        tag = tag.lower()
        if (parsed := _TAG_NAME.match(tag)) and parsed[2] not in _VOID:
            self._update_stack(tag, parsed[2], is_end=bool(parsed[1]))
        return self._stack[-1][1] <= _VISIBLE

    def _update_stack(self, tag: bytes, name: bytes, is_end: bool) -> None:
        if is_end or (name == self._stack[-1][0] and name in (b"p", b"li", b"td")):
            closed = b""
            while self._open_counts[name] and closed != name:
                closed, _ = self._stack.pop()
                self._open_counts[closed] -= 1
        if not is_end:
            self._open_counts[name] += 1
            key = tag, self._stack[-1][1]
            if key not in self._states and len(self._states) < MAX_DISTINCT_TAGS:
                self._states[key] = self._compute_state(tag.decode("latin-1"))
            self._stack.append((name, self._states.get(key, key[1])))

    def _compute_state(self, tag: str) -> frozenset[str]:
        state = {
            technique
            for technique in self._stack[-1][1]
            if not any(aspect in tag for aspect in OVERRIDDEN_BY.get(technique, ()))
        }
        state.update(self._find_own_techniques(tag))
        if _ON_BACKGROUND in state or _BACKGROUND.search(tag):
            state = state - {"color"} | {_ON_BACKGROUND}
        return frozenset(state)

    def _find_own_techniques(self, tag: str) -> Iterable[str]:
        if style := _STYLE.search(tag):
            yield from find_techniques("".join(style.groups("")))
            tag = tag.replace(style[0], " ")
        if _WHITE_FONT.search(tag):
            yield "color"
        for word in re.findall(r"(?<![\w/.-])[\w-]++", tag[:1000]):
            yield from ["display"] if word == "hidden" else self._techniques_by_key.get(word, ())
