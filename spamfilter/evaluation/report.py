"""The HTML report of an evaluation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from spamfilter._support.html_page import escape_html, render_grid, render_page, render_table
from spamfilter.classifier import SpamFilter
from spamfilter.evaluation.charts import render_charts
from spamfilter.evaluation.confusion import format_confusion_rows
from spamfilter.evaluation.corpus import Corpus
from spamfilter.evaluation.insights import compute_learning_curve, find_top_tokens
from spamfilter.evaluation.message_report import render_weights
from spamfilter.evaluation.protocols import Prediction, Split, find_worst_errors
from spamfilter.evaluation.summary import Evaluation, Summary, format_tables
from spamfilter.mail.document import normalize_message, read_document
from spamfilter.model.results import Result, select_strongest
from spamfilter.settings import Cutoffs
from spamfilter.sources import Item

_EXCERPT_LENGTH = 400


def render_learner_sections(
    evaluations: Mapping[str, Evaluation],
    corpora: Mapping[str, Corpus],
    cutoffs: Cutoffs,
    split: Split | None,
) -> Iterator[str]:
    """`split` is one that was evaluated, or None if the evaluation was online."""
    curves = {m: compute_learning_curve(corpora[m], evaluations[m], split) for m in evaluations}
    yield render_grid(render_charts(evaluations, cutoffs, curves))
    method, corpus = next(iter(corpora.items()))
    top_tokens = find_top_tokens(corpus, split[0] if split else corpus.keys.argsort())
    yield f"<h2>Most telling tokens of {method}</h2>"
    yield render_grid(
        (f"For {label}, by log ratio", render_weights("token", each))
        for label, each in top_tokens.items()
    )
    assert corpus.items
    errors = _select_errors(evaluations[method])
    yield from _render_errors(method, [(corpus.items[each.row], each.result) for each in errors])


def render_stored_model_sections(
    evaluations: Mapping[str, Evaluation], items: Sequence[Item], model: SpamFilter
) -> Iterator[str]:
    yield render_grid(render_charts(evaluations, model.cutoffs, {}))
    ((method, evaluation),) = evaluations.items()
    errors = (items[each.row] for each in _select_errors(evaluation))
    yield from _render_errors(
        method, [(item, model.classify(item.content, explain=True)) for item in errors]
    )


def render_report(introduction: str, summary: Summary, sections: Iterable[str]) -> str:
    title = f"Confusion table of {summary['method']} at even odds (MCC {summary['mcc']:.4f})"
    tables = [*format_tables(summary), (title, format_confusion_rows(summary))]
    body = [
        f"<p>{escape_html(introduction)} {summary['documents']:,} messages judged.</p>",
        render_grid((title, render_table(rows)) for title, rows in tables),
        *sections,
    ]
    return render_page("spamfilter evaluation", body, style="article { padding-bottom: 1.2rem }")


def _select_errors(evaluation: Evaluation) -> list[Prediction]:
    arrays = evaluation.true_classes, evaluation.predicted_classes, evaluation.scores
    return [evaluation.predictions[index] for index in find_worst_errors(*arrays)]


def _render_errors(method: str, errors: Sequence[tuple[Item, Result]]) -> Iterator[str]:
    yield f"<h2>Worst mistakes of {method}</h2>{'' if errors else '<p>None.</p>'}"
    for item, result in errors:
        document = read_document(*normalize_message(item.content))
        heading = f"{item.label} with score {result.score:+.2f} and verdict {result.verdict}"
        excerpt = " ".join(document.text.split())[:_EXCERPT_LENGTH]
        weights = [(each.token, each.weight) for each in select_strongest(result.evidence, 4)]
        yield (
            f'<article><h3>{escape_html(heading)}</h3><div class="grid"><div>'
            f"<p>{escape_html(item.source)}</p><p><b>{escape_html(document.subject)}</b></p>"
            f"<blockquote>{escape_html(excerpt)}</blockquote></div>"
            f"{render_weights('token', weights)}</div></article>"
        )
