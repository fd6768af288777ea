"""The report's charts, as inline SVG. No text from the corpus goes into them."""

import io
from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from spamfilter._support.arrays import Bools
from spamfilter._support.html_page import HAM_COLOR, SPAM_COLOR
from spamfilter.evaluation.insights import LearningCurve
from spamfilter.evaluation.summary import Evaluation
from spamfilter.labels import HAM, SPAM
from spamfilter.settings import Cutoffs

_PERCENT = FuncFormatter(lambda fraction, _: f"{100 * fraction:g}%")
_MIN_RATE = 1e-4


def render_charts(
    evaluations: Mapping[str, Evaluation],
    cutoffs: Cutoffs,
    learning_curves: Mapping[str, LearningCurve],
) -> Iterator[tuple[str, str]]:
    """Each chart's title and SVG, with a curve for each method. The histogram is of the first."""
    method, first = next(iter(evaluations.items()))
    if first.ranking.has_both_classes:
        yield "ROC, on logit axes", _render_svg(_plot_roc(evaluations))
    if learning_curves:
        yield "Learning curve", _render_svg(_plot_learning_curves(learning_curves))
    yield f"Score histogram of {method}", _render_svg(_plot_histogram(first, cutoffs))
    yield "Calibration", _render_svg(_plot_calibration(evaluations))


def _get_positives(evaluation: Evaluation) -> tuple[Bools, tuple[str, str]]:
    """The mask of the event that the probabilities are about, and names for False and True."""
    if SPAM in evaluation.labels:
        return evaluation.is_spam, (HAM, SPAM)
    return evaluation.is_correct, ("wrong", "right")


def _create_axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(5.2, 3.7), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.set_prop_cycle(color=[SPAM_COLOR, HAM_COLOR, "#3f6212"], linestyle=["-", "--", "-."])
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _render_svg(axes: Axes) -> str:
    axes.legend(frameon=False, ncols=4, fontsize=8, loc="lower center", bbox_to_anchor=(0.5, 1))
    output = io.StringIO()
    metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": axes.get_xlabel()}):
        assert isinstance(axes.figure, Figure)
        axes.figure.savefig(output, format="svg", metadata=metadata)
    return output.getvalue()[output.getvalue().index("<svg") :]


def _plot_roc(evaluations: Mapping[str, Evaluation]) -> Axes:
    axes = _create_axes("false positive rate", "spam missed")
    for method, evaluation in evaluations.items():
        rates = np.clip(evaluation.ranking.compute_error_rates(), _MIN_RATE, 1 - _MIN_RATE)
        axes.plot(*rates, label=method)
    # The margin keeps a rate of 0, which is drawn at _MIN_RATE, off the edge.
    limit = 0.8 * _MIN_RATE
    axes.set(xscale="logit", yscale="logit", xlim=(limit, 0.5), ylim=(0.5, limit))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_ticks([_MIN_RATE, 0.001, 0.01, 0.1, 0.5])
        axis.set_major_formatter(_PERCENT)
        axis.set_minor_locator(NullLocator())
    return axes


def _plot_learning_curves(curves: Mapping[str, LearningCurve]) -> Axes:
    axes = _create_axes("messages learned", "errors at even odds")
    for method, curve in curves.items():
        axes.plot(*zip(*curve, strict=True), marker="o", label=method)
    axes.set_xscale("log")
    axes.set_yscale("symlog", linthresh=0.001)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(_PERCENT)
    axes.set_ylim(0, 1)
    return axes


def _plot_histogram(evaluation: Evaluation, cutoffs: Cutoffs) -> Axes:
    axes = _create_axes("score (log odds)", "messages")
    # The textbook methods' outliers would put all other scores in one bin.
    scores = evaluation.scores.clip(*np.percentile(evaluation.scores, [0.5, 99.5]))
    bins = np.histogram_bin_edges(scores, 60).tolist()
    is_positive, names = _get_positives(evaluation)
    for mask, name, color in zip(
        (~is_positive, is_positive), names, (HAM_COLOR, SPAM_COLOR), strict=True
    ):
        axes.hist(scores[mask], bins, color=color, alpha=0.65, label=name, log=True)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(NullLocator())
    for name, cutoff, style in (HAM, cutoffs.ham, ":"), (SPAM, cutoffs.spam, "--"):
        if SPAM in evaluation.labels and 0 < cutoff < 1:
            score = np.log(cutoff / (1 - cutoff))
            axes.axvline(score, color="black", linestyle=style, label=f"{name} cut-off {cutoff:g}")
    return axes


def _plot_calibration(evaluations: Mapping[str, Evaluation]) -> Axes:
    axes = _create_axes("predicted probability", "")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for method, evaluation in evaluations.items():
        is_positive, (_, name) = _get_positives(evaluation)
        bins = np.digitize(evaluation.probabilities, [0.01, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.99])
        masks = [bins == index for index in np.unique(bins)]
        predicted = [evaluation.probabilities[mask].mean() for mask in masks]
        axes.plot(predicted, [is_positive[mask].mean() for mask in masks], marker="o", label=method)
        axes.set_ylabel(f"fraction that was {name}")
    return axes
