"""Parameters of which ./run test takes a few, and ./run test-long the rest."""

import pytest


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def sanitized(*values):
    return pytest.param(*values, marks=pytest.mark.sanitize)


def seeds(short, whole):
    return pytest.mark.parametrize("seed", [*range(short), *map(long, range(short, whole))])


exact_and_long_step = pytest.mark.parametrize("mode", ["exact", long("step")])
