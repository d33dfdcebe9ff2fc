"""Tests of the colours that tell methods, scenarios and classes apart in the figures."""

import pytest
from matplotlib.colors import to_hex

from harness.reports.figures.canvas import colours


@pytest.mark.parametrize("count", [0, 1, 10, 11, 20, 21, 65])
def test_each_name_has_a_colour_of_its_own(count):
    palette = colours([*range(count), *range(count)])
    assert list(palette) == list(range(count))
    assert len(set(map(to_hex, palette.values()))) == count


def test_the_first_ten_colours_are_matplotlibs_defaults():
    assert list(colours(range(12)).values())[:10] == [to_hex(f"C{n}") for n in range(10)]
