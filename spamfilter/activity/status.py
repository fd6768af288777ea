"""The state of the models and accounts, and the next steps that follow from it."""

import os
import time
from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from spamfilter.activity.recorder import COUNT_NAMES, get_week_start, read_activity
from spamfilter.classifier import SpamFilter
from spamfilter.errors import SpamFilterError

WEEK_COUNT = 12
STALE_SECONDS = 36 * 3600
"""Longer than the interval of a daily cron job."""
EXPIRY_SECONDS = WEEK_COUNT * 7 * 86_400
"""An account that is not in the configuration is omitted once its last run is this old."""
_LOCK_TIMEOUT = 10


class ModelStatus(NamedTuple):
    path: str
    ready: bool
    messages: dict[str, int]
    unreadiness: str | None
    error: str | None

    def format_state(self) -> str:
        if self.ready:
            return "ready, with " + ", ".join(
                f"{n:,} {label}" for label, n in self.messages.items()
            )
        return f"error: {self.error}" if self.error else f"not ready: {self.unreadiness}"


class AccountStatus(NamedTuple):
    name: str
    model: str
    command: str | None
    last_run: str | None
    error: str | None
    is_stale: bool
    weeks: list[dict[str, Any]]
    """Oldest first: `week`, the date of its Monday, and each of COUNT_NAMES."""

    def format_state(self) -> str:
        if not self.last_run:
            return "has not run yet"
        outcome = f"error: {self.error}" if self.error else "no error"
        time_text = datetime.fromisoformat(self.last_run).strftime("%Y-%m-%d %H:%M")
        return f"last run {time_text} ({self.command}); {outcome}"

    def format_rows(self) -> list[list[str]]:
        rows = [[week["week"], *(f"{week[name]:,}" for name in COUNT_NAMES)] for week in self.weeks]
        return [["week of", *COUNT_NAMES], *rows]


class FilterStatus(NamedTuple):
    working: bool
    models: list[ModelStatus]
    accounts: list[AccountStatus]
    next_steps: list[str]

    def format_summary(self) -> str:
        return "The filter is working." if self.working else "The filter needs attention."


def collect_status(configured_accounts: Mapping[str, list[str]]) -> FilterStatus:
    """`configured_accounts` maps each model's path to the accounts that config.toml gives it."""
    models = [_read_model_status(path) for path in configured_accounts]
    accounts = [
        account
        for path, names in configured_accounts.items()
        for account in _read_account_statuses(path, names)
    ]
    problems = list(_find_problems(models, accounts))
    return FilterStatus(not problems, models, accounts, problems + list(_suggest_steps(accounts)))


def _read_model_status(path: str) -> ModelStatus:
    try:
        with SpamFilter(path, wait=_LOCK_TIMEOUT) as model:
            info = model.info(verify=True)
    except (SpamFilterError, OSError) as error:
        return ModelStatus(path, False, {}, None, str(error))
    reason = info.unreadiness if os.path.exists(path) else "there is no model yet"
    return ModelStatus(path, not reason, info.messages, reason, None)


def _read_account_statuses(model_path: str, configured_names: list[str]) -> Iterator[AccountStatus]:
    runs, count_rows = read_activity(model_path)
    counts = {(account, week, name): count for account, week, name, count in count_rows}
    this_week = get_week_start(date.today())
    week_starts = [str(this_week - timedelta(weeks=n)) for n in reversed(range(WEEK_COUNT))]
    for name, command, run_time, error in runs:
        age = time.time() - run_time
        if age > EXPIRY_SECONDS and name not in configured_names:
            continue
        first_week = min((week for account, week, _ in counts if account == name), default="9999")
        weeks = [
            {"week": week, **{key: counts.get((name, week, key), 0) for key in COUNT_NAMES}}
            for week in week_starts
            if week >= first_week
        ]
        last_run = datetime.fromtimestamp(run_time).astimezone().isoformat(timespec="seconds")
        yield AccountStatus(name, model_path, command, last_run, error, age > STALE_SECONDS, weeks)
    for name in sorted(set(configured_names).difference(run[0] for run in runs)):
        yield AccountStatus(name, model_path, None, None, None, False, [])


def _find_problems(models: list[ModelStatus], accounts: list[AccountStatus]) -> Iterator[str]:
    for model in models:
        if model.error:
            yield f"Fix the model error: {model.error}."
        elif not model.ready:
            yield (
                f"Teach {model.path}: move spam to Junk and read your other mail, or run "
                "`spamfilter train --spam PATH --ham PATH`. Until it is ready, it moves nothing."
            )
    if not accounts:
        yield "Start `spamfilter run`, `sort`, `imap` or `serve`: no recent run is recorded."
    for account in accounts:
        if not account.last_run:
            yield f"Start `spamfilter run`: {account.name} has not been sorted yet."
        elif account.error and all(account.error != model.error for model in models):
            yield f"Fix the error of {account.name}: {account.error}."
        elif account.is_stale:
            yield (
                f"Check the service or cron job of {account.name}: "
                f"it has not run since {account.last_run[:10]}."
            )


def _suggest_steps(accounts: list[AccountStatus]) -> Iterator[str]:
    """From the counts of this week and the last."""
    for account in accounts:
        if count := sum(week["rescued"] for week in account.weeks[-2:]):
            yield (
                f"Look through Junk in {account.name}: {count:,} rescued in the last two weeks. "
                "A sender in allow.txt is never moved."
            )
        if count := sum(week["unsure"] for week in account.weeks[-2:]):
            yield (
                f"Teach it any unsure mail that is left in {account.name} ({count:,} in the last "
                "two weeks): mark each message as spam or not spam."
            )
