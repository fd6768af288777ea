"""The status as one self-contained HTML page."""

from collections.abc import Iterator
from datetime import datetime

from spamfilter._support.html_page import (
    HAM_COLOR,
    SPAM_COLOR,
    escape_html,
    render_page,
    render_table,
)
from spamfilter.activity.status import AccountStatus, FilterStatus

_STYLE = f"""
.summary {{ font-size: 1.2rem; font-weight: 600; padding: .7rem 1rem; border-radius: .4rem }}
.working {{ background: #dcfce7 }} .failing {{ background: #fef3c7 }}
.account {{ display: grid; gap: 1rem 3rem; align-items: start;
           grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)) }}
.account :is(th, td) {{ white-space: nowrap; padding-inline: .2rem; font-size: min(.9rem, 3vw) }}
.chart {{ display: flex; gap: .3rem; height: 12rem; border-bottom: 1px solid #78716c }}
.chart div {{ flex: 1; display: flex; flex-direction: column-reverse; max-width: 4rem }}
figure {{ margin: 0 }} figcaption {{ font-size: .85rem; padding-top: .4rem }}
figcaption i {{ display: inline-block; width: .8em; height: .8em; margin: 0 .3em 0 .8em }}
figcaption span {{ white-space: nowrap }}
.ham {{ background: {HAM_COLOR} }} .unsure {{ background: #eab308 }}
.moved {{ background: {SPAM_COLOR} }}
"""
_LEGEND = {"ham": "left in the inbox", "unsure": "unsure", "moved": "moved to Junk"}


def render_status_page(status: FilterStatus) -> str:
    return render_page("spamfilter status", _render_sections(status), style=_STYLE)


def _render_sections(status: FilterStatus) -> Iterator[str]:
    css_class = "working" if status.working else "failing"
    yield f'<p class="summary {css_class}">{status.format_summary()}</p>'
    if status.next_steps:
        items = "".join(f"<li>{escape_html(step)}</li>" for step in status.next_steps)
        yield f"<h2>What to do next</h2><ul>{items}</ul>"
    for model in status.models:
        yield f"<h2>Model</h2><p>{escape_html(model.path)}: {escape_html(model.format_state())}</p>"
    for account in status.accounts:
        yield f"<h2>{escape_html(account.name)}</h2><p>{escape_html(account.format_state())}</p>"
        if account.weeks:
            table = render_table(account.format_rows())
            yield f'<div class="account">{_render_chart(account)}{table}</div>'
    yield (
        "<p><small>Missed: spam that you moved to Junk yourself. Rescued: mail that you took back "
        f"out of Junk. Written on {datetime.now():%Y-%m-%d at %H:%M}.</small></p>"
    )


def _render_chart(account: AccountStatus) -> str:
    """One stacked bar for each week."""
    stacks = [
        {**week, "ham": max(week["judged"] - week["unsure"] - week["moved"], 0)}
        for week in account.weeks
    ]
    max_total = max(1, *(sum(stack[name] for name in _LEGEND) for stack in stacks))
    bars = "".join(
        f'<div title="week of {stack["week"]}">'
        + "".join(
            f'<i class="{name}" style="height:{stack[name] / max_total:.1%}"></i>'
            for name in _LEGEND
        )
        + "</div>"
        for stack in stacks
    )
    legend = " ".join(
        f'<span><i class="{name}"></i>{text}</span>' for name, text in _LEGEND.items()
    )
    caption = f"By week from {stacks[0]['week']}; the tallest bar is {max_total:,}.<br>{legend}"
    return f'<figure><div class="chart">{bars}</div><figcaption>{caption}</figcaption></figure>'
