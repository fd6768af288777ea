"""Turn each mechanism of the model off, and print what it is worth, for docs/accuracy.md.

The starter is off, as it has seen these corpora; scripts/starter_scenarios.py measures its part.
"""

import math
import random
from statistics import geometric_mean

import numpy as np
from compare_accuracy import load_corpora
from contenders import Example, Ours
from markdown_table import print_heading, print_row
from scenarios import OTHER, flip_labels, make_near_copy, make_padded, select_label, split_halves

from spamfilter.hyperparameters import Hyperparameters

ABLATIONS = {
    "Nothing": {},
    "Position decay": {"position_decay": math.inf},
    "Character counts": {"measure_weight": 0},
    "Character n-grams": {"spelling_weight": 0},
    "Relations": {"relation_weight": 0, "relation_pair_weight": 0},
    "Length norm": {"length_exponent": 0},
    "Windows": {"window_threshold": math.inf},
    "Window threshold": {"window_threshold": -3},
    "Copy rule": {"min_unknown_features": 0},
    "Shrinkage": {"shrinkage": 0},
    "Prior offset": {"prior_scale": 0},
    "Minimum error": {"min_error": 0},
    "Later epochs": {"step_sizes": (1,)},
    "Label noise": {"noise_sharpness": 0},
    "Earlier margin": {"earlier_margin_discount": math.inf},
    "Small-class term": {"small_class_size": 1e-3},
    "Replay": {"replay_factor": 0},
    "Replay growth": {"replay_growth": 0},
    "Correction mask": {"mask_frequency": 1},
    "Target margin": {"target_margin": -math.inf},
}
RANKED = "SpamAssassin", "Enron 2", "SMS"


def measure_ranking(parameters: Hyperparameters, examples: list[Example], noise: float) -> float:
    training, test = split_halves(examples, seed=0)
    model = Ours(parameters).train(flip_labels(training, noise, noise, seed=0))
    return model.classify(test).compute_ranking_error(test)


def measure_little_ham(parameters: Hyperparameters, examples: list[Example]) -> float:
    """The false positive rate with 20 ham and all spam."""
    rates = []
    for seed in range(3):
        training, test = split_halves(examples, seed)
        model = Ours(parameters).train(
            select_label(training, "ham")[:20] + select_label(training, "spam")
        )
        rates.append(model.classify(select_label(test, "ham")[:600]).get_share("spam"))
    return float(np.mean(rates))


def measure_class_by_class(parameters: Hyperparameters, examples: list[Example]) -> list[str]:
    """The ranking error, the feature count and the recall on padded spam."""
    training, test = split_halves(examples, seed=0)
    model = (
        Ours(parameters).train(select_label(training, "ham")).train(select_label(training, "spam"))
    )
    (padded,) = make_padded(training, select_label(test, "spam")[:200], ["<p>{prose}</p>{text}"])
    return [
        f"{model.classify(test).compute_ranking_error(test):.3f}",
        f"{model.model.info().features / 1000:,.0f}k",
        f"{model.classify(padded).get_share('spam'):.0%}",
    ]


def measure_wrong_marks(
    parameters: Hyperparameters, examples: list[Example], label: str
) -> list[str]:
    """After ten messages with `label` are marked wrongly: the others flipped, and near copies."""
    shuffled, wrong = random.Random(0).sample(examples, len(examples)), OTHER[label]
    ham, spam = select_label(shuffled, "ham"), select_label(shuffled, "spam")
    unseen = ham[700:] if label == "ham" else spam[600:]
    model, followed_count = Ours(parameters).train(ham[:700] + spam[:600]), 0
    before = model.classify(unseen[10:])
    for raw, _ in unseen[:10]:
        model.train([(raw, wrong)])
        followed_count += model.classify([(make_near_copy(raw), wrong)]).get_share(wrong)
    flipped_share = model.classify(unseen[10:]).get_share(wrong) - before.get_share(wrong)
    return [f"{flipped_share:.1%}", f"{followed_count:.0f}"]


def main() -> None:
    mail, texts, list_mail, modern_spam = load_corpora()
    corpora = mail | texts
    print_heading(
        "Turned off", "Clean", "10% flipped", "Reviews", "Ham, then spam", "Features",
        "Padded recall", "20 ham: false positives", "List mail flipped", "Near copies",
        "Spam flipped", "Near copies",
    )  # fmt: skip
    for name, overrides in ABLATIONS.items():
        parameters = Hyperparameters(**overrides)
        clean, noisy = (
            geometric_mean(measure_ranking(parameters, corpora[each], noise) for each in RANKED)
            for noise in (0, 0.1)
        )
        print_row(
            name,
            f"{clean:.3f}",
            f"{noisy:.3f}",
            f"{measure_ranking(parameters, corpora['Reviews'], 0):.1f}",
            *measure_class_by_class(parameters, corpora["Enron 3"]),
            f"{measure_little_ham(parameters, corpora['Enron 1']):.2%}",
            *measure_wrong_marks(parameters, list_mail + modern_spam, "ham"),
            *measure_wrong_marks(parameters, list_mail + modern_spam, "spam"),
        )


if __name__ == "__main__":
    main()
