"""Checking the input of the models. scikit-learn's checks look for these wordings."""

from typing import Any

import numpy as np

from spamfilter._support.arrays import Csr, Floats, Objects


def to_count_matrix(X: Any, nonnegative_for: str = "") -> Csr:
    """Any matrix of finite numbers as CSR, with one entry for each cell. `X` is not changed."""
    from scipy.sparse import csr_array, issparse

    if hasattr(getattr(X, "sparse", None), "to_coo"):  # a sparse data frame
        X = X.sparse.to_coo()
    if not issparse(X):
        X = np.asarray(X)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if X.dtype.kind in "SU" or (X.dtype == object and X.size and isinstance(X.flat[0], str)):
        raise ValueError("X must hold counts, not texts: put a Vectorizer in front of the model")
    if X.ndim != 2:
        raise ValueError(f"X is {X.ndim}-dimensional. Reshape your data to a row per document")
    for size, unit in zip(X.shape, ("sample", "feature"), strict=True):
        if not size:
            raise ValueError(
                f"X has 0 {unit}(s) (shape={X.shape}) while a minimum of 1 is required."
            )
    numbers: Any = X if issparse(X) else X.astype(float, copy=False)
    matrix: Csr = csr_array(numbers)
    if matrix.dtype.kind == "f" and not np.isfinite(matrix.data).all():
        raise ValueError("X contains NaN or infinity")
    if nonnegative_for and matrix.data.min(initial=0) < 0:
        raise ValueError(f"Negative values in data passed to {nonnegative_for}, which takes counts")
    return matrix


def get_column_names(X: Any) -> Objects | None:
    """A data frame's column names, if they are all text."""
    names = list(getattr(X, "columns", []))
    is_named = names and all(isinstance(name, str) for name in names)
    return np.array(names, object) if is_named else None


def check_classes(classes: Objects) -> Objects:
    if classes.dtype.kind == "f" and not all(map(float.is_integer, classes.tolist())):
        raise ValueError(
            "Unknown label type: y is continuous or infinite, and not a set of classes"
        )
    return classes


def to_sample_weights(sample_weight: Any, documents: int) -> Floats:
    """How many times each document counts."""
    weights = np.asarray(1 if sample_weight is None else sample_weight, float)
    if weights.shape not in ((), (documents,)):
        raise ValueError(f"sample_weight must have a number for each of the {documents} documents")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("sample weights must be finite, not negative, and not all zero")
    return np.broadcast_to(weights, documents)
