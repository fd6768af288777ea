"""The shared model, and optionally a directory of per-user models layered on it."""

import hashlib
import os
import re
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from spamfilter.classifier import SpamFilter
from spamfilter.delivery.spamd.protocol import RequestError, Status
from spamfilter.errors import InputError
from spamfilter.model.layers import Layer
from spamfilter.policy.decision import Decision, Policy
from spamfilter.policy.senders import SenderRules

MAX_COPIED_BYTES = 256 << 20
_ENTRY_BYTES = 2000
_COMMIT_TIMEOUT = 0.1
"""Seconds for which a writer may block new readers while it waits for current ones."""
_MAX_NAME = 200  # leaves room for ".db-journal" in 255 bytes
# Capitals are escaped too, since some file systems would take two users for one.
_ESCAPED = re.compile(rb"[^a-z0-9@._+-]|^[.-]")


def encode_file_name(user: str) -> str:
    """A different plain file name for each user."""
    raw = user.encode(errors="surrogateescape")
    name = _ESCAPED.sub(lambda found: b"%%%02X" % ord(found[0]), raw).decode()
    if len(name) > _MAX_NAME:
        name = f"{name[:100]}~{hashlib.sha256(raw).hexdigest()}"
    return f"{name}.db"


class UserModel(NamedTuple):
    path: str
    signature: tuple[int, ...]
    """Of the file, before it was read."""
    layer: Layer | None

    @property
    def size(self) -> int:
        return _ENTRY_BYTES + (self.layer.nbytes if self.layer else 0)


class ClassifyRequest(NamedTuple):
    user_model: UserModel | None
    raw: bytes
    explain: bool


def get_file_signature(path: str) -> tuple[int, ...] | None:
    """A value that changes when the file does; None if it is missing."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


class ServedModels:
    """No model waits for its lock: ModelBusyError means to try again. No user's file stays open."""

    def __init__(
        self,
        open_model: Callable[..., SpamFilter],
        path: str,
        directory: str | None,
        rules: SenderRules,
    ) -> None:
        """`open_model` takes SpamFilter's arguments. With no `directory`, users share `path`."""
        if directory is not None:
            if os.path.dirname(os.path.realpath(path)) == os.path.realpath(directory):
                raise InputError(
                    f"{path} could be mistaken for a user's model; keep it out of {directory}"
                )
            os.makedirs(directory, 0o700, exist_ok=True)
        self._open, self._directory = open_model, directory
        self.shared = open_model(path, wait=0)
        self.rules, self._policy = rules, Policy(self.shared, rules)
        # A second instance, since each instance serialises its calls.
        self._shared_writer = open_model(path, wait=_COMMIT_TIMEOUT)
        self._recent: OrderedDict[str, UserModel] = OrderedDict()
        self._recent_bytes = 0

    def get_user_model(self, user: str) -> UserModel | None:
        """Only one thread may call this and `drop_copy`."""
        if self._directory is None or not user:
            return None
        if not (signature := get_file_signature(path := self.get_model_path(user))):
            return None
        model = self.drop_copy(path)
        if not model or model.signature != signature:
            model = UserModel(path, signature, Layer.read(path))
        self._recent[path] = model
        self._recent_bytes += model.size
        while self._recent_bytes > MAX_COPIED_BYTES:
            self.drop_copy(next(iter(self._recent)))
        return model

    def drop_copy(self, path: str) -> UserModel | None:
        if model := self._recent.pop(path, None):
            self._recent_bytes -= model.size
        return model

    def classify(self, requests: Sequence[ClassifyRequest]) -> list[Decision]:
        with self.shared.reading():
            return self._decide_all(requests)

    def _decide_all(self, requests: Sequence[ClassifyRequest]) -> list[Decision]:
        batched = [(model, raw) for model, raw, explain in requests if not explain]
        plain = [raw for model, raw in batched if not model]
        copied = [(model.layer, raw) for model, raw in batched if model and model.layer]
        shared_decisions = iter(self._policy.decide_all(plain))
        layered_results = iter(self.shared.classify_layered(copied))

        def decide(request: ClassifyRequest) -> Decision:
            model, raw, explain = request
            if not model:
                return self._policy.decide(raw, explain=True) if explain else next(shared_decisions)
            if model.layer and not explain and (result := next(layered_results)):
                get_marks = partial(self._get_layered_marks, model.layer)
                return self._policy.apply_rules(raw, result, get_marks)
            with self._open(model.path, base=self.shared, wait=0) as own:
                return Policy(own, self.rules).decide(raw, explain=explain)

        return list(map(decide, requests))

    def _get_layered_marks(self, layer: Layer, address: str) -> list[str]:
        return layer.get_sender_marks(address) or self.shared.get_sender_marks(address)

    def get_model_path(self, user: str) -> str:
        """The path of the model that `user` trains."""
        if self._directory is None:
            return str(self.shared.path)
        if not user:
            raise RequestError(Status.EX_NOPERM, "learning needs a User header")
        return os.path.join(self._directory, encode_file_name(user))

    @contextmanager
    def open_for_training(self, user: str) -> Iterator[SpamFilter]:
        if self._directory is None:
            yield self._shared_writer
        else:
            with self._open(
                self.get_model_path(user), base=self._shared_writer, wait=_COMMIT_TIMEOUT
            ) as model:
                yield model
