"""The starter's logistic model over relation names; see docs/starter.md."""

import re
from collections import Counter, defaultdict

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit
from starter_sources import Mail, parse_document

from spamfilter.features.relations import extract_relations
from spamfilter.labels import HAM, SPAM

# The total sample weight of each source with usable headers. The others' are made up or redacted.
SOURCE_WEIGHTS = {
    ("written-messages", HAM): 150,
    ("written-messages", SPAM): 150,
    ("campaigns", HAM): 60,
    ("bounces", HAM): 10,
    ("spam-cwl", SPAM): 50,
    ("spam-cwl-bulk", SPAM): 20,
    ("spamassassin", HAM): 40,
    ("spamassassin", SPAM): 40,
}
L2_PENALTY = 0.3
# Most warning signs have too few examples to fit, so those that are rare in ham have this prior.
PRIOR_WEIGHT, MAX_HAM_RATE = 1.5, 0.015
# These depend on the receiver or on how a corpus was collected, or cost a spammer nothing.
_IGNORED = re.compile(
    r"Return-Path|has no address|From is at the recipient's domain|targets?$|List-Unsubscribe"
    r"|social network|go to a (?:government|mailing|free mail)"
    r"|some go to (?!the From)"
)
_AUTHENTICATION = re.compile(r"routing: (?:SPF|DKIM|DMARC)")
# These can only lower the score, and the neutral ones have either sign. The rest are warning signs.
_LOWERING = re.compile(
    r"name matches|go to the From|go to a domain that matches|names the From|passes|replies to an"
    r"|discussion list|government|Reply-To is at the From"
)
_NEUTRAL = re.compile(
    r"links: none$|no display name|mailing service|the address is at a free mail|internationalised"
    r"|fewer than|From is the recipient|(?:SPF|DKIM) fails"
)


def fit_relation_weights(mails: list[Mail]) -> dict[str, float]:
    """Logistic regression with an L2 penalty, sign constraints and no intercept."""
    examples = _collect_examples(mails)
    names = sorted({name for relations, _ in examples for name in relations})
    matrix = np.array([[name in relations for name in names] for relations, _ in examples], float)
    signs = np.array([1 if label == SPAM else -1 for _, label in examples])
    sample_weights = np.array([*examples.values()])
    is_lowering = np.array([bool(_LOWERING.search(name)) for name in names])
    is_warning = ~is_lowering & [not _NEUTRAL.search(name) for name in names]
    ham_rates = np.average(matrix, axis=0, weights=sample_weights * (signs < 0))
    prior = PRIOR_WEIGHT * (is_warning & (ham_rates < MAX_HAM_RATE))
    matrix *= signs[:, None]

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins, offsets = matrix @ weights, weights - prior
        loss = sample_weights @ np.logaddexp(0, -margins) + L2_PENALTY * offsets @ offsets
        return loss, 2 * L2_PENALTY * offsets - (sample_weights * expit(-margins)) @ matrix

    bounds = Bounds(np.where(is_warning, 0, -np.inf), np.where(is_lowering, 0, np.inf))
    fitted = minimize(compute_loss, prior, jac=True, bounds=bounds, tol=1e-12).x
    weights = zip(names, fitted.round(2).tolist(), strict=True)
    return {name: weight for name, weight in weights if weight}


def _collect_examples(mails: list[Mail]) -> dict[tuple[frozenset[str], str], float]:
    """The sample weight of each distinct pair of relations and label."""
    groups = defaultdict(list)
    for mail in mails:
        if (mail.source, mail.label) in SOURCE_WEIGHTS:
            relations = extract_relations(parse_document(mail.raw))
            groups[mail.source, mail.label].append(
                frozenset(name for name in relations if not _IGNORED.search(name))
            )
    examples: dict[tuple[frozenset[str], str], float] = defaultdict(float)
    for (source, label), rows in groups.items():
        # The square root keeps one prolific sender from representing its whole source.
        shares = {row: count**0.5 for row, count in Counter(rows).items()}
        scale = SOURCE_WEIGHTS[source, label] / sum(shares.values())
        for row, share in shares.items():
            # Many receivers record no authentication results, so each row counts without them too.
            unchecked = frozenset(name for name in row if not _AUTHENTICATION.match(name))
            examples[row, label] += scale * share / 2
            examples[unchecked, label] += scale * share / 2
    return examples
