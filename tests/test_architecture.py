"""The shape of the package: the order of its imports, its names, and its examples."""

import ast
import doctest
import importlib
from collections import defaultdict
from pathlib import Path

import pytest

import spamfilter

PACKAGE = Path(spamfilter.__file__).parent
SOURCES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path.read_text(encoding="utf-8")
    for path in sorted(PACKAGE.rglob("*.py"))
}
TREES = {module: ast.parse(source) for module, source in SOURCES.items()}

# A package or module may import only those before it.
ORDER = """
errors labels hyperparameters settings _support table_io mail sources features naive_bayes
storage model cluster examples classifier text_classifier policy activity evaluation tabular
assignment mailbox delivery cli __init__ __main__
""".split()


def find_imports(tree):
    """The project's modules that a module imports, at its top or inside a function."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name.partition(".")[2] for name in names if name.startswith("spamfilter."))


def get_layer(name):
    """The place in ORDER of a module, or of a name in one. The package's exports come last."""
    top = name.partition(".")[0]
    return top if top in ORDER else "__init__"


def test_every_part_has_a_place_in_the_order():
    assert {module.partition(".")[0] for module in TREES} <= set(ORDER)


def test_imports_point_up_the_order():
    downward = [
        f"{module} imports {name}"
        for module, tree in TREES.items()
        for name in find_imports(tree)
        if ORDER.index(get_layer(name)) > ORDER.index(get_layer(module))
    ]
    assert not downward


def test_the_models_know_matrices_but_neither_mail_nor_tokens():
    allowed = (
        "_support.",
        "naive_bayes.",
        "features.matrix.",
        "features.scan.",
        "hyperparameters.",
    )
    modules = [module for module in TREES if get_layer(module) == "naive_bayes"]
    for module in [*modules, "features.matrix"]:
        assert not [name for name in find_imports(TREES[module]) if not name.startswith(allowed)], (
            module
        )


def test_no_class_name_means_two_things():
    homes = defaultdict(list)
    for module, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(module)
    assert not {name: modules for name, modules in homes.items() if len(modules) > 1}


@pytest.mark.parametrize("module", [name for name, source in SOURCES.items() if ">>> " in source])
def test_the_examples_in_docstrings(module):
    failed, attempted = doctest.testmod(importlib.import_module(f"spamfilter.{module}"))
    assert attempted
    assert not failed
