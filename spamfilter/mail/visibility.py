"""Removal of HTML that no client renders, which spammers fill with ham words."""

from selectolax.lexbor import LexborNode

from spamfilter.mail.css import Styles

BLOCK_SPACE = "\f"
"""The whitespace inserted before a block, and removed if the block has `display:none`."""

# For each technique, the aspects with which a descendant may become visible again.
OVERRIDDEN_BY = {
    "display": (),
    "opacity": (),
    "visibility": ("visibility",),
    "font-size": ("font-size",),
    "color": ("color", "background"),
    "height": ("height", "position"),
    "max-height": ("max-height", "position"),
    "left": ("left", "position"),
    "top": ("top", "position"),
    "text-indent": ("text-indent", "position"),
}
# Browsers give these a size or a colour of their own.
_SELF_STYLED = frozenset(["table", "button", "select", "textarea", "svg"])
_SELF_COLORED = _SELF_STYLED | {"a", "mark"}
_RESETTING_TAGS = {"font-size": _SELF_STYLED, "color": _SELF_COLORED}
_SPACE_PRESERVING = ("opacity", "visibility", "color")
_PLAIN_BLOCKS = ("div", "p", "section", "center")
_ROOT_TAGS = ("html", "body")  # which webmail replaces with its own
_MAX_LINE_LENGTH = 200


def remove_hidden(styles: Styles) -> tuple[bool, list[LexborNode]]:
    """Removes what is certainly hidden from the tree.

    Returns whether any of it was text, and the nodes that are hidden only in some clients.
    """
    hidden: dict[int, tuple[LexborNode, str]] = {}
    uncertain = []
    backgrounds: dict[tuple[int, bool], bool] = {}
    for node, technique in styles.find_candidates():
        if node.mem_id in hidden or node.tag in _ROOT_TAGS:
            continue
        # Most white text has its background close by, which avoids matching the rules.
        if technique == "color" and not all(
            _is_on_white(node, styles, by_rules, backgrounds) for by_rules in (False, True)
        ):
            continue
        affected = _find_affected_nodes(technique, node, styles)
        if affected and _is_effective(technique, node, styles):
            hidden |= {each.mem_id: (each, technique) for each in affected}
        else:
            uncertain += affected
    for node, technique in styles.find_conditional_candidates():
        uncertain += _find_affected_nodes(technique, node, styles)
    for node, technique in hidden.values():
        # Hidden letters may stand for the space between two words, or split one.
        if technique in _SPACE_PRESERVING:
            node.insert_before(" ")
        elif technique == "display" and (before := node.prev) and before.mem_id not in hidden:
            text = before.text_content or ""
            if text.endswith(BLOCK_SPACE):
                before.replace_with(text[:-1])
        node.decompose(recursive=False)
    hides_text = any(node.text_lexbor().strip() for node, _ in hidden.values())
    return hides_text, [
        node for node in uncertain if node.mem_id not in hidden and node.tag not in _ROOT_TAGS
    ]


def remove_nodes(nodes: list[LexborNode]) -> str:
    """Removes the nodes from their tree, and returns their text."""
    unique_nodes = {node.mem_id: node for node in nodes}.values()
    for node in unique_nodes:
        node.decompose(recursive=False)
    return " ".join([node.text_lexbor() for node in unique_nodes])


def _is_effective(technique: str, node: LexborNode, styles: Styles) -> bool:
    if not styles.is_concealing(node, technique):
        return False
    if technique in ("left", "top"):
        return bool(styles.is_concealing(node, "position"))
    if technique in ("height", "max-height"):
        return bool(styles.is_concealing(node, "overflow")) and _is_block(node, styles)
    if technique == "text-indent":  # which moves only the first line
        return (
            _is_block(node, styles) and not any(node.iter()) and len(node.text()) < _MAX_LINE_LENGTH
        )
    return True


def _is_block(node: LexborNode, styles: Styles) -> bool:
    declared = styles.is_concealing(node, "block")
    return node.tag in _PLAIN_BLOCKS if declared is None else declared


def _is_on_white(
    node: LexborNode | None, styles: Styles, by_rules: bool, cache: dict[tuple[int, bool], bool]
) -> bool:
    """Whether the nearest background is white, as that of the window is taken to be."""
    white, visited = None, []
    while white is None and node is not None and node.is_element_node:
        visited.append(key := (node.mem_id, by_rules))
        white = cache[key] if key in cache else styles.is_concealing(node, "background", by_rules)
        node = node.parent
    cache.update(dict.fromkeys(visited, white is not False))
    return white is not False


def _find_affected_nodes(technique: str, element: LexborNode, styles: Styles) -> list[LexborNode]:
    """The text nodes that inherit `technique`, or `element` if no descendant can override it."""
    if not (aspects := OVERRIDDEN_BY[technique]):
        return [element]
    resetting_tags = _RESETTING_TAGS.get(technique, ())
    texts, stack = [], [element]
    while stack:
        for child in stack.pop().iter(include_text=True, skip_empty=True):
            if child.is_text_node:
                if child.text(strip=True):
                    texts.append(child)
            elif (
                child.first_child
                and child.tag not in resetting_tags
                and all(styles.is_concealing(child, aspect) is None for aspect in aspects)
            ):
                stack.append(child)
    return texts
