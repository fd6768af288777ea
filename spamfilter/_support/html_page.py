"""Building blocks of the self-contained HTML reports.

Arguments named `markup` or `body` are HTML. All other arguments are text, and are escaped.
"""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from html import escape

from spamfilter._support.terminal import escape_unprintable

HAM_COLOR, SPAM_COLOR = "#2166ac", "#c2410c"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1917; background: #fff;
       max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d6d3d1 }
.grid { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr));
        gap: 0 3rem; align-items: start }
.scroll { overflow-x: auto; overflow-wrap: normal }
svg { width: 100%; height: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .5rem; text-align: right; border-bottom: 1px solid #e7e5e4 }
th:first-child, td:first-child { text-align: left }
blockquote { margin: 0; padding-left: .8rem; border-left: 3px solid #d6d3d1; color: #57534e }
@media (max-width: 30rem) { .scroll { font-size: 12px } th, td { padding: .15rem .3rem } }
"""


def render_page(title: str, body: Iterable[str], *, style: str = "", script: str = "") -> str:
    """A page whose Content Security Policy allows no request, and no script but `script`."""
    policy = "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'unsafe-inline'"
    if script:
        policy += f"; script-src 'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
    head = f"""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="format-detection" content="telephone=no, email=no, address=no">
<title>{escape_html(title)}</title>
<style>{_STYLE}{style}</style>
<h1>{escape_html(title)}</h1>"""
    return "\n".join([head, *body, script and f"<script>{script}</script>", "</html>\n"])


def escape_html(value: object) -> str:
    return escape(escape_unprintable(str(value)))


def render_grid(panels: Iterable[tuple[str, str]]) -> str:
    """(title, markup) panels, in two columns on a wide screen."""
    sections = (f"<section><h3>{escape_html(t)}</h3>{markup}</section>" for t, markup in panels)
    return f'<div class="grid">{"".join(sections)}</div>'


def render_table(rows: Sequence[Sequence[object]]) -> str:
    """The first row is the header. A table that is wider than the screen scrolls."""
    lines = (
        "<tr>" + "".join(f"<{tag}>{escape_html(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th"] + ["td"] * len(rows), rows, strict=False)
    )
    return f'<div class="scroll"><table>{"".join(lines)}</table></div>'
