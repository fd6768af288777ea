"""What classification and training return."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from spamfilter.labels import HAM, SPAM

STARTER_TERM, REST_TERM = "(starter model)", "(prior and other terms)"
PARTS = "sender", "links", "subject", "text", "routing", "starter"


@dataclass(slots=True, eq=False)
class _Record:
    """A dataclass that also unpacks, as a named tuple does, to the fields in `_fields`."""

    _fields: ClassVar[tuple[str, ...]]

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __getitem__(self, index: int | slice) -> Any:
        return tuple(self)[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | _Record) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def _replace(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))


@dataclass(slots=True, eq=False)
class Evidence(_Record):
    _fields = "token", "weight"

    token: str
    weight: float
    part: str = "text"
    """One of PARTS."""

    def __reduce__(self) -> tuple[type[Self], tuple[str, float, str]]:
        """Workers send hundreds for each message, and the default is several times slower."""
        return type(self), (self.token, self.weight, self.part)


@dataclass(slots=True, eq=False)
class Result(_Record):
    _fields = "verdict", "probability", "score", "evidence"

    verdict: str
    """`spam`, `ham` or `unsure`; for other label sets, the likeliest label."""
    probability: float
    """Of spam; or of the verdict, if the model has no spam class."""
    score: float
    """The log odds of that probability."""
    evidence: tuple[Evidence, ...] = ()
    """If asked for: weights that add up to the score, from highest to lowest."""
    class_probabilities: dict[str, float] | None = None
    """None if the classes are just spam and ham, for which `probability` suffices."""

    @property
    def probabilities(self) -> dict[str, float]:
        """Of every class."""
        return self.class_probabilities or {HAM: 1 - self.probability, SPAM: self.probability}

    @property
    def subtotals(self) -> dict[str, float]:
        """The sum of the evidence for each of PARTS that has any."""
        weights = defaultdict(list)
        for each in self.evidence:
            weights[each.part].append(each.weight)
        return {part: sum(weights[part]) for part in PARTS if part in weights}


@dataclass(slots=True, eq=False)
class Learned(_Record):
    _fields = "added", "moved", "known"

    added: int
    moved: int
    """Messages that the model had under another label."""
    known: int
    """Messages that the model already had, and repeats."""
    doubted: int = 0
    """Labels that the other messages contradict. They are kept, with little or no weight."""


def select_strongest(evidence: Sequence[Evidence], each_way: int) -> list[Evidence]:
    """The top and the bottom of sorted evidence, the starter's part, and one entry for the rest."""
    tokens = [item for item in evidence if item.token != STARTER_TERM]
    if len(tokens) > 2 * each_way:
        weaker = tokens[each_way:-each_way]
        rest = Evidence(f"({len(weaker)} weaker tokens)", sum(item.weight for item in weaker))
        tokens = [*tokens[:each_way], *tokens[-each_way:], rest]
    return tokens + [item for item in evidence if item.token == STARTER_TERM]
