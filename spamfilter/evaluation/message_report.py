"""The HTML report of `classify`: a sortable list of messages, with their evidence highlighted."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from html import escape

from spamfilter._support.html_page import escape_html, render_page, render_table
from spamfilter.features.folding import fold_text
from spamfilter.mail.document import Document, normalize_message, read_document
from spamfilter.model.results import Evidence, Result, select_strongest
from spamfilter.sources import Item

MAX_DETAILED_MESSAGES = 10_000
"""Later messages are listed without text and evidence, so that a browser can load the page."""
EAGER_MESSAGES = 1000
"""Later details are in <noscript>, which loads as one text node, and are parsed when opened."""
MAX_HIGHLIGHTED_WORDS = 30
_TOKENS_PER_SIGN = 5
_MAX_FIELD_LENGTH = 300
# As in the tokenizer: a run of letters of a script that has spaces, or any other single character.
_TOKEN = re.compile(
    r"([0-9A-Za-z\xc0-\u0dff\u0f00-\u0fff\u10a0-\u177f\u1800-\u1fff"
    r"０-９Ａ-Ｚａ-ｚ\U0001d400-\U0001d7ff]+|\S)"
)
_OTHER_TERM = re.compile(r"\w+: |\(\w")  # a relation, or a term such as "(capitals)"
_STYLE = """
#messages { table-layout: fixed }
#messages > * > tr > * { text-align: left; vertical-align: top; padding: .3rem .5rem }
#messages > thead { position: sticky; top: 0; background: #fff }
#messages > thead th:nth-child(1), #messages > thead th:nth-child(2) { width: 4.6rem }
#messages > thead th:nth-child(3) { width: 27% }
button { all: unset; cursor: pointer; white-space: nowrap }
button:focus-visible { outline: 2px solid }
[aria-sort=ascending] button::after { content: " ▲" }
[aria-sort=descending] button::after { content: " ▼" }
summary { cursor: pointer }
details[open] > summary { font-weight: 600 }
details p { margin: .5rem 0; color: #57534e }
details blockquote { white-space: pre-wrap; color: inherit; max-height: 24rem; overflow: auto }
details .grid { grid-template-columns: 2fr 3fr; gap: 1rem; margin: .6rem 0; font-size: 13px }
details td:first-child { overflow-wrap: anywhere }
.spam { color: #c2410c } .ham { color: #2166ac } .unsure { color: #854d0e; font-weight: 600 }
mark { color: inherit; border-radius: 2px }
.s { background: #ffedd5 } .h { background: #e0f2fe }
.S { background: #fdba74 } .H { background: #7dd3fc }
@media (max-width: 44rem) {
  #messages, #messages > * { display: block }
  #messages > * > tr { display: grid; grid-template-columns: 4rem 3.6rem 1fr;
                       border-bottom: 1px solid #e7e5e4; padding: .3rem 0 }
  #messages > thead > tr { display: flex; justify-content: space-between }
  #messages > * > tr > * { border: 0; padding: 0; width: auto !important }
  #messages > tbody > tr > :last-child { grid-column: 1 / -1 }
}
"""
_SCRIPT = """
const table = document.getElementById("messages"), body = table.tBodies[0];
const headers = [...table.tHead.rows[0].cells], collator = new Intl.Collator();
for (const header of headers) header.onclick = () => {
  const sign = header.ariaSort == "ascending" ? -1 : 1, column = header.cellIndex;
  const compare = column == 1 ? (a, b) => a - b : collator.compare;
  const entries = [...body.rows].map(row => {
    const cell = row.cells[column];
    return [cell.dataset.score ?? (cell.querySelector("summary") ?? cell).textContent, row];
  });
  entries.sort(([a], [b]) => sign * compare(a, b));
  body.replaceChildren();
  for (const [, row] of entries) body.append(row);
  for (const other of headers) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
};
body.addEventListener("toggle", ({target}) => {
  const deferred = target.querySelector("noscript");
  if (deferred) deferred.outerHTML = deferred.textContent;
}, true);
"""


class MessageReport:
    def __init__(self) -> None:
        self._rows: list[str] = []
        self._verdict_counts: Counter[str] = Counter()

    def add_message(self, item: Item, result: Result, rule: str | None) -> None:
        """`result` must have evidence. `rule` describes any sender rule that applies."""
        document = read_document(*normalize_message(item.content))
        title = document.subject.strip() or document.text.strip()[:80] or "(no subject)"
        cell = _render_field(title)
        if len(self._rows) < MAX_DETAILED_MESSAGES:
            details = _render_details(item.source, document, result)
            if len(self._rows) >= EAGER_MESSAGES:
                details = f"<noscript>{details}</noscript>"
            cell = f"<details><summary>{cell}</summary>{details}</details>"
        verdict = escape_html(result.verdict)
        style = result.verdict if result.verdict in ("spam", "ham", "unsure") else ""
        self._verdict_counts[result.verdict] += 1
        self._rows.append(
            f'<tr><td class="{style}">{verdict}</td>'
            f'<td data-score="{result.score!r}">{result.score:+.1f}</td>'
            f"<td>{_render_field(document.sender)}{f'<br><i>{escape_html(rule)}</i>' * bool(rule)}"
            f"</td><td>{cell}</td></tr>"
        )

    def render_html(self) -> str:
        counts = ", ".join(f"{n:,} {verdict}" for verdict, n in self._verdict_counts.most_common())
        limit = f" Only the first {MAX_DETAILED_MESSAGES:,} messages have their text here."
        names = "verdict", "score", "sender", "subject"
        body = [
            f"<p>{escape_html(counts or 'No messages')}. Select a heading to sort, or a subject to"
            ' see the words that <mark class="S">raise</mark> and <mark class="H">lower</mark> its'
            f" score.{limit * (len(self._rows) > MAX_DETAILED_MESSAGES)}</p>",
            '<table id="messages"><thead><tr>',
            *(f"<th><button>{name}</button></th>" for name in names),
            "</tr></thead><tbody>",
            *self._rows,
            "</tbody></table>",
        ]
        return render_page("spamfilter verdicts", body, style=_STYLE, script=_SCRIPT)


def _render_details(source: str, document: Document, result: Result) -> str:
    text = f"{document.subject}\n\n{document.text}"
    if document.second and document.has_body:  # the score may come from this reading
        text += f"\n\n[attachments]\n{document.second.text}"
    subtotals = [*result.subtotals.items(), ("score", result.score)]
    tokens = [
        (each.token, each.weight) for each in select_strongest(result.evidence, _TOKENS_PER_SIGN)
    ]
    return (
        f"<p>{_render_field(source)}<br>probability {result.probability:.4f}</p>"
        f"<blockquote>{highlight_evidence(text, result.evidence)}</blockquote>"
        f'<div class="grid">{render_weights("part", subtotals)}'
        f"{render_weights('evidence', tokens)}</div>"
    )


def render_weights(heading: str, weights: Iterable[tuple[str, float]]) -> str:
    return render_table([[heading, "weight"], *([name, f"{w:+.2f}"] for name, w in weights)])


def highlight_evidence(text: str, evidence: Iterable[Evidence]) -> str:
    """`text` as HTML, with marks on the words of greatest weight. A pair's words share its own."""
    weights: defaultdict[str, float] = defaultdict(float)
    for each in evidence:
        if each.part in ("text", "subject", "starter") and not _OTHER_TERM.match(each.token):
            words = each.token.removeprefix("subject:").split(" ")
            for word in words:
                weights[word] += each.weight / len(words)
    lines = (" ".join(line.split()) for line in text.splitlines())
    # The tokenizer also ignores invisible characters, and a bidi override could reorder the text.
    lines = (s if s.isprintable() else "".join(filter(str.isprintable, s)) for s in lines)
    pieces = _TOKEN.split(re.sub(r"\n\n\n+", "\n\n", "\n".join(lines).strip()))
    distinct = dict.fromkeys(pieces)
    piece_weights = {
        piece: weight for piece in distinct if (weight := weights.get(_fold_word(piece)))
    }
    markup = {piece: escape(piece) for piece in distinct if not piece.isalnum()}
    ranked = sorted(piece_weights, key=lambda piece: -abs(piece_weights[piece]))[
        :MAX_HIGHLIGHTED_WORDS
    ]
    for piece in ranked:
        weight = piece_weights[piece]
        style = ("hs" if abs(weight) < abs(piece_weights[ranked[0]]) / 2 else "HS")[weight > 0]
        markup[piece] = f"<mark class={style} title={weight:+.2f}>{escape(piece)}</mark>"
    return "".join(map(markup.get, pieces, pieces, strict=True))


@lru_cache(1 << 16)
def _fold_word(word: str) -> str:
    return word.lower() if word.isascii() else fold_text(word).decode().lower().strip()


def _render_field(text: str) -> str:
    return escape_html(" ".join(text.split())[:_MAX_FIELD_LENGTH])
