"""The cascade, for the declarations that conceal and no others. Ambiguous cases are visible.

Lexbor matches the selectors. Inlining the styles with css-inline, or parsing them with tinycss2,
would double the time that a page takes, and neither would weigh `@media` rules.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from spamfilter.mail.declarations import (
    MAX_STYLE,
    OVERSIZED_STYLE,
    find_techniques_cached,
    find_winning_declaration,
    normalize_style,
    strip_comments,
)

MAX_CSS = 200_000
MAX_MATCHES = 1_000_000
"""Selectors times tags."""
_MAX_BACKTRACKING = 20_000_000

_HINTS = {"display": "hidden", "font-size": "size", "color": "color", "background": "bgcolor"}
_WHITE_ATTRIBUTES = {"white", "#fff", "#ffffff", "ffffff", "#fefefe", "#fffffe"}
_HINTED = "[hidden],[color]:is([color*=fff i],[color*=fefe i],[color=white i])"
_TAGS_BY_COLOR_ATTRIBUTE = {
    "color": ("font",),
    "bgcolor": ("body", "table", "tbody", "tr", "td", "th"),
}

_LITERAL = r"\\.|\[[^][]*+\]"
_PSEUDO = rf"({_LITERAL})|&|::?[\w-]++(?:\((?:[^()]|\([^()]*+\))*+\))?"
_SELECTOR = re.compile(rf"(?:{_LITERAL}|[^,])++")
_COMPOUND = re.compile(rf"(?:{_LITERAL}|[^\s>+~])++")
_ANY_STATE = ":not(_)"
_PRINT_RULES = r"@(?i:media\s++(?:only\s++)?print)\s*+\{(?:[^{}]*+\{[^{}]*+\})*+[^{}]*+\}"


class StyleSheet(NamedTuple):
    css: str
    always: bool
    """Whether every client applies it on every screen. If not, it can reveal but not conceal."""


class CssBlock(NamedTuple):
    selectors: str
    style: str
    always: bool


class CssRule(NamedTuple):
    importance: int
    specificity: tuple[int, int, int]
    order: int
    selector: str
    conceals: bool


class Styles:
    """The styles of one page, resolved lazily."""

    def __init__(
        self, tree: LexborHTMLParser, sheets: list[StyleSheet], tag_count: int, share: float
    ) -> None:
        self._tree, self._tag_count = tree, tag_count
        css = "".join([sheet.css for sheet in sheets])
        selectors = css.count("{") + css.count(",")
        self._is_within_limits = (
            len(css) <= MAX_CSS * share and selectors * tag_count <= MAX_MATCHES * share
        )
        self.reached_limit = not self._is_within_limits
        self._blocks = [
            each for sheet in sheets if self._is_within_limits for each in _parse_blocks(sheet)
        ]
        self._backtracking_left = _MAX_BACKTRACKING * share
        self._rules: dict[str, list[CssRule]] = {}
        self._matched: dict[str, dict[int, LexborNode]] = {}

    def find_candidates(self) -> list[tuple[LexborNode, str]]:
        """Each element with a technique declared for it, which may be overridden or ineffective."""
        if not self._is_within_limits:
            return []
        found: dict[tuple[int, str], tuple[LexborNode, str]] = {}
        for node in self._tree.css("[style]"):
            if len(style := node.attrs.sget("style")) >= MAX_STYLE:
                self.reached_limit = True
                continue
            for technique in find_techniques_cached(style):
                found[node.mem_id, technique] = node, technique
        for node in self._tree.css(_HINTED):
            if "hidden" in (attributes := node.attributes):
                found[node.mem_id, "display"] = node, "display"
            if _read_presentational_hint(node, attributes, "color"):
                found[node.mem_id, "color"] = node, "color"
        for block in self._blocks:
            self.reached_limit |= block.style is OVERSIZED_STYLE
            for technique in find_techniques_cached(block.style) if block.always else ():
                for selector in self._find_certain_selectors(block):
                    for node_id, node in self._find_matches(selector).items():
                        found[node_id, technique] = node, technique
        return list(found.values())

    def find_conditional_candidates(self) -> list[tuple[LexborNode, str]]:
        """Each element with a technique that applies only in some clients, or at some widths."""
        found = {
            (node_id, technique): (node, technique)
            for block in self._blocks
            if not block.always
            for technique in find_techniques_cached(block.style)
            if technique != "color"  # nearly always for dark mode, where white text is visible
            for selector in self._find_certain_selectors(block._replace(always=True))
            for node_id, node in self._find_matches(selector).items()
        }
        return list(found.values())

    def is_concealing(self, node: LexborNode, aspect: str, by_rules: bool = True) -> bool | None:
        """What the element's winning declaration of this aspect does; None if it has none."""
        attributes = node.attributes
        if aspect == "background" and ("background" in attributes or _has_own_background(node)):
            return False
        style = attributes.get("style")
        own = (
            find_winning_declaration(normalize_style(style[:MAX_STYLE]), aspect) if style else None
        )
        if by_rules and self._blocks:
            for rule in self._get_rules(aspect):
                if own and own.importance >= rule.importance:
                    break
                if node.mem_id in self._find_matches(rule.selector):
                    return rule.conceals
        return own.conceals if own else _read_presentational_hint(node, attributes, aspect)

    def _get_rules(self, aspect: str) -> list[CssRule]:
        """In descending order of precedence."""
        if aspect not in self._rules:
            self._rules[aspect] = sorted(self._find_rules(aspect), reverse=True)
        return self._rules[aspect]

    def _find_rules(self, aspect: str) -> Iterator[CssRule]:
        for order, block in enumerate(self._blocks):
            if not (declaration := find_winning_declaration(block.style, aspect)):
                continue
            importance, conceals = declaration
            for selector in (
                self._find_certain_selectors(block) if conceals else _split_selectors(block)
            ):
                # Clients wrap the page in elements of their own, so any ancestors may be there.
                matching = selector if conceals else _COMPOUND.findall(f"* {selector}")[-1]
                yield CssRule(importance, _compute_specificity(selector), order, matching, conceals)

    def _find_certain_selectors(self, block: CssBlock) -> list[str]:
        if not block.always:
            return []
        try:  # one faulty selector voids the whole list
            self._tree.create_node("p").css(block.selectors)
        except SelectolaxError:
            return []
        return [
            each
            for each in _split_selectors(block)
            if _ANY_STATE not in each and self._reserve_match_cost(each)
        ]

    def _reserve_match_cost(self, selector: str) -> bool:
        """Each combinator can multiply the time of a match by the number of tags."""
        if selector in self._matched:
            return True
        steps = self._tag_count ** min(len(_COMPOUND.findall(selector)), 25)
        if steps > self._backtracking_left:
            return False
        self._backtracking_left -= steps
        return True

    def _find_matches(self, selector: str) -> dict[int, LexborNode]:
        if selector not in self._matched:
            try:
                nodes = self._tree.css(selector)
            except SelectolaxError:  # a browser may support the selector
                nodes = self._tree.css("*")
            self._matched[selector] = {node.mem_id: node for node in nodes}
        return self._matched[selector]


def _split_selectors(block: CssBlock) -> list[str]:
    """With each state, such as `:hover`, taken to hold."""
    selectors = block.selectors
    if ":" in selectors or "&" in selectors:
        selectors = re.sub(_PSEUDO, lambda found: found[1] or _ANY_STATE, selectors)
    return _SELECTOR.findall(selectors)


def _compute_specificity(selector: str) -> tuple[int, int, int]:
    if _ANY_STATE in selector:
        return MAX_CSS, 0, 0  # above any other, since the state may have hidden an id
    if "[" in selector or "\\" in selector:
        selector = re.sub(_LITERAL, lambda found: "." if found[0][0] == "[" else "", selector)
    types = [each for each in _COMPOUND.findall(selector) if each[0].isalpha()]
    return selector.count("#"), selector.count("."), len(types)


@lru_cache(maxsize=64)
def _parse_blocks(sheet: StyleSheet) -> list[CssBlock]:
    blocks = []
    always, open_selectors = sheet.always, [""]
    css = strip_comments(sheet.css.replace("<!--", " "))
    for up_to_brace in re.sub(_PRINT_RULES, "", css).split("}"):
        *openings, style = up_to_brace.split("{")
        for opening in openings:
            before, _, prelude = opening.rpartition(";")
            if before and open_selectors[-1]:
                blocks.append(
                    CssBlock(open_selectors[-1], normalize_style(before[:MAX_STYLE]), False)
                )
            elif ";" in opening and not before.lstrip().startswith("@"):
                always = False  # browsers recover from faults in their own way
            prelude = prelude.strip().removeprefix("-->")
            open_selectors.append(open_selectors[-1] if prelude.startswith("@") else prelude)
        if len(open_selectors) == 1:
            always = False
        elif selectors := open_selectors.pop():
            is_plain = always and len(open_selectors) == 1
            blocks.append(CssBlock(selectors, normalize_style(style[:MAX_STYLE]), is_plain))
    return blocks


def _has_own_background(node: LexborNode) -> bool:
    if node.tag == "html":
        return node.css_matches("meta[name=color-scheme][content*=dark]")
    return node.tag in ("button", "mark")


def _read_presentational_hint(
    node: LexborNode, attributes: dict[str, str | None], aspect: str
) -> bool | None:
    """What an attribute older than CSS says."""
    name = _HINTS.get(aspect)
    if not name or name not in attributes:
        return None
    if node.tag not in _TAGS_BY_COLOR_ATTRIBUTE.get(name, ()):
        return name == "hidden"
    return (attributes[name] or "").lower() in _WHITE_ATTRIBUTES
