"""The errors that users see as one line, with no traceback."""


class SpamFilterError(Exception):
    """Something that the user can put right; the message says what."""


class InputError(SpamFilterError):
    """A file or an argument cannot be used as given."""


class ModelError(SpamFilterError):
    """The model file cannot be read or written."""


class ModelBusyError(ModelError):
    """Another process held the model's lock for longer than this one would wait."""


class ApproximateForgetWarning(UserWarning):
    """Some messages were learned by an earlier release, so `forget` may leave traces of them."""


class OtherLabelsWarning(UserWarning):
    """A model for spam and ham is being given a third class, which is seldom meant."""
