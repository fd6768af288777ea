"""Every tuned constant of the default model. docs/model.md has the formulas that use them."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Hyperparameters:
    """scripts/ablation.py measures what each mechanism is worth."""

    # Feature weights. A word at the start of the text, or in a header field, has weight 1.

    position_decay: float = 220
    """The token position at which a word of the text has weight 1/2."""
    measure_weight: float = 1.5
    """Of the counts of capitals, digits and punctuation."""
    spelling_weight: float = 0.44
    """Of the character n-grams of the first tokens, in a very short text."""
    short_text_length: float = 50
    """The token count at which n-grams and token lengths have half of their weights."""
    relation_weight: float = 3
    """Of a relation between sender, links and authentication."""
    relation_pair_weight: float = 0.7

    # The score

    alpha: float = 0.15
    """The pseudocount added to every count."""
    gain: float = 0.12
    """Calibrates the score as log odds."""
    length_exponent: float = 0.55
    """Features are correlated, so evidence grows with about the square root of their number."""
    window_penalty: float = 2.5
    """Subtracted from the score of an attachment, or of a long text's window."""
    window_threshold: float = 4.5
    """A window or an attachment counts only if its score is then higher than this."""
    min_unknown_features: int = 30
    """A text with fewer, or about ten new words, is a copy of a learned one and has no window."""
    shrinkage: float = 5
    """Few ham predict little: high scores are divided by 1 + this × the spam share / √ham."""
    shrinkage_knee: float = 2.5
    """The part of a score up to this does not shrink."""
    known_fraction_exponent: float = 3
    """How fast the score shrinks on mail that has fewer known features than the user's spam."""

    # Sample weights

    margin_scale: float = 0.375
    """Under 1, so that messages which are classified correctly still widen the margin."""
    prior_scale: float = 0.45
    """The share of the log prior odds that offsets the margin, in favour of a rare class."""
    min_error: float = 0.02
    """A message with a smaller error gets weight 0, which makes the model much smaller."""
    step_sizes: tuple[float, ...] = (0.5, 0.5, 0.5)
    """For weight increases in each epoch. Under 1, so that similar messages share their weight."""
    noise_sharpness: float = 2
    """Multiplies the margin in the label posterior."""
    earlier_margin_discount: float = 6
    """The label posterior uses the previous epoch's margin, less this, if that is higher."""
    noise_prior: float = 0.01
    """The expected share of wrong labels."""
    small_class_size: float = 250
    """That prior is worth this many messages, and a class this small has half the sharpness."""

    # The replay buffer

    replay_capacity: int = 2000
    """Messages per class."""
    replay_factor: int = 16
    """A call with n messages weights up to replay_factor × n² stored messages again."""
    replay_growth: float = 1.4
    """A correction weights a message again once the other classes have grown by this factor."""

    # Corrections

    min_class_size: int = 20
    """A model is ready for verdicts and corrections once two classes have this many messages."""
    max_correction_count: int = 32
    """A call with more messages is a corpus, whose labels may be noisy."""
    mask_frequency: float = 0.01
    """A contradicted correction can always use the features of at most this share of other mail."""
    target_margin: float = 8
    """The log odds that a correction gives its own label."""

    # The starter

    starter_text_scale: float = 0.35
    starter_relation_scale: float = 0.75
    """The coefficients of the starter's two scores beside a ready model."""
    starter_only_relation_scale: float = 2
    """The relation score's coefficient beside an empty model, where the text score's is 1."""
    starter_coverage: tuple[float, float] = (0.3, 0.55)
    """The shares of known words between which the starter's text score rises from 0 to full."""
    near_copy_fraction: float = 0.7
    """A model that is not ready decides alone on a message whose known fraction is this high."""


DEFAULTS = Hyperparameters()
