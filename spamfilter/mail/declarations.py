"""What one style, a list of CSS declarations, does to conceal an element."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

MAX_STYLE = 4000
OVERSIZED_STYLE = ";all;"


class Declaration(NamedTuple):
    importance: int
    conceals: bool


class Aspect(NamedTuple):
    """One visual property of an element, in regular expressions over lower-case CSS."""

    properties: str
    concealing: str
    """The values that help to conceal."""
    ambiguous: str = "(?!)"
    """Declarations whose effect depends on layout."""


_ZERO = r"(?:0++(?:\.0++)?|\.0++)"
_NO_LENGTH = rf"{_ZERO}(?:p[xt]|r?em|%)?"
_TINY = rf"{_NO_LENGTH}|(?:[01](?:\.\d+)?|\.\d+)p[xt]"
_OFF_SCREEN = r"-[1-9](?:\d{3,}p[xt]|\d{2,}r?em)"
_WHITE = r"white|#fff|#(?:f[ef]){3}|rgba?\(\s*255(?:\s*,\s*255){2}(?:\s*,\s*1)?\s*\)"
_TRANSPARENT = rf"transparent|rgba\((?:\s*\d+\s*,){{3}}\s*{_ZERO}\s*\)"
_BOXLESS = r"display[^;]*contents"
_MOVED = _BOXLESS + r"|transform|translate|inset|(?:margin|padding|width)[^;]*\d{4}"
_OVERLAID = (
    r"background[^;]*(?:url|gradient)\(|text-shadow|filter|mix-blend-mode|color-scheme|transform"
    r"|-webkit-text-(?:fill|stroke)|box-shadow[^;]*inset|margin[^;]*-\d|position[^;]*(?:abs|fix)"
)
_TECHNIQUES = {
    "display": Aspect("display", "none"),
    "visibility": Aspect("visibility", "hidden|collapse"),
    "opacity": Aspect("opacity", f"{_ZERO}%?", _BOXLESS),
    "font-size": Aspect("font-size|font", rf"{_TINY}|0/0 [a-z]+", "zoom|scale|transform"),
    "color": Aspect("color", f"{_WHITE}|{_TRANSPARENT}"),
    "height": Aspect("height", _NO_LENGTH),
    "max-height": Aspect("max-height", _NO_LENGTH),
    "left": Aspect("left", _OFF_SCREEN, _MOVED),
    "top": Aspect("top", _OFF_SCREEN, _MOVED),
    "text-indent": Aspect("text-indent", _OFF_SCREEN, f"{_MOVED}|text-align[^;]*right|direction"),
}
_ASPECTS = _TECHNIQUES | {
    "background": Aspect("background|background-color", _WHITE, _OVERLAID),
    "overflow": Aspect("overflow|overflow-y", "hidden", r"(?:padding|min-height)[^;]*[1-9]"),
    "block": Aspect("display", "block|inline-block"),
    "position": Aspect("position", "absolute|fixed|relative"),
}
_TECHNIQUE = re.compile(
    r";\s*+("
    + "|".join(
        rf"{name}(?=\s*+:\s*+(?:{aspect.concealing})\s*+(?![^;!]))"
        for name, aspect in _TECHNIQUES.items()
    )
    + ")"
)
_COLORED_BACKGROUND = re.compile(rf"background(?:-color)?:\s*+(?!{_WHITE})")
_NORMAL, _IMPORTANT, _AMBIGUOUS = range(3)

_COMMENT_OR_STRING = re.compile(
    r"""/\*.*?(?:\*/|\Z)|\\.|\((?<=url\()[^)"']*+|"(?:\\.|[^"\n])*+"?|'(?:\\.|[^'\n])*+'?""",
    re.DOTALL,
)
# No comment, no escape, and no semicolon but between declarations.
_SIMPLE_STYLE = re.compile(
    r"""(?:[^][{}\\/("']++|/(?!\*)|"[^";\n\\]*+"|'[^';\n\\]*+'"""
    r"""|\((?:[^();\\]++|\([^();]*+\))*+\))*+"""
)


def find_techniques(style: str) -> list[str]:
    """A fast check for concealing declarations, which most styles do not pass."""
    css = ";" + (strip_comments(style) if "/*" in style else style).lower()
    if "\\" in css:
        css = re.sub(r"\\(?:0*+([2-7][\da-f])\s?)?", _decode_escape, css, count=MAX_STYLE)
    techniques = _TECHNIQUE.findall(css.replace("font:", "font-size:"))
    if "color" in techniques and _COLORED_BACKGROUND.search(css):
        techniques.remove("color")  # a button, most likely
    return techniques


find_techniques_cached = lru_cache(maxsize=4096)(find_techniques)
"""For styles within MAX_STYLE."""


def _decode_escape(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)).lower() if escape[1] else ""


@lru_cache(maxsize=4096)
def find_winning_declaration(css: str, aspect: str) -> Declaration | None:
    """The one that wins within a normalised style."""
    winner = None
    for ambiguous, concealing, flag in _compile_declaration_pattern(aspect).findall(css):
        importance = _AMBIGUOUS if ambiguous else _IMPORTANT if flag else _NORMAL
        if not winner or importance >= winner.importance:
            winner = Declaration(importance, bool(concealing))
    return winner


@lru_cache(maxsize=1024)
def normalize_style(style: str) -> str:
    """In lower case, with ";" before each declaration. An unparsable one is ambiguous."""
    if len(style) >= MAX_STYLE:
        return OVERSIZED_STYLE
    if _SIMPLE_STYLE.fullmatch(style) or _SIMPLE_STYLE.fullmatch(style := strip_comments(style)):
        return f";{style.lower()}"
    return ";all"


@cache
def _compile_declaration_pattern(aspect: str) -> re.Pattern[str]:
    properties, concealing, ambiguous = _ASPECTS[aspect]
    return re.compile(
        rf";\s*+(?:(all|(?:-\w+-)?animation|{ambiguous})|(?:{properties})\s*+:\s*+"
        rf"(?:({concealing})(?=\s*+(?:!\s*+important\s*+)?(?![^;])))?[^;!]*+(!)?)",
        re.ASCII,
    )


def strip_comments(css: str) -> str:
    """Also without the separators inside strings."""

    def replace_token(found: re.Match[str]) -> str:
        is_comment = found[0][0] == "/"
        return " " if is_comment else found[0].replace(";", "").replace("{", "").replace("}", "")

    return _COMMENT_OR_STRING.sub(replace_token, css)
