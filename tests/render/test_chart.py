from datetime import UTC, datetime, timedelta

import pytest

from clustertop.render import html
from clustertop.render.chart import Point, chart_lines
from clustertop.render.text import Look

ASCII = Look(width=13, unicode=False)


def points(*figures):
    """Each is what was allocated, free and waiting of 4, or None for a gap."""
    start = datetime(2026, 1, 5, 10, tzinfo=UTC)
    return [
        Point(start + timedelta(hours=hour), *((4, *known, 1) if known else (None, None, None, None, 0)))
        for hour, known in enumerate(figures)
    ]


def test_a_gap_differs_from_an_idle_cluster_and_from_a_dead_one():
    assert chart_lines(points((4, 0, 6), None, (0, 4, 0), (0, 0, None)), ASCII, height=4) == [
        "      4 |# .",
        "        |# .",
        "      2 |# .",
        "        |# .",
        "      0 +-?--",
        "      6 |+",
        "        |+",
        "      0 +-?-?",
        "         10:00",
    ]


def test_a_little_that_is_free_shows():
    assert chart_lines(points((3.99, 0.01, 0)), ASCII)[0].endswith(".")


def test_steps_that_share_a_column_with_a_gap_are_marked():
    assert chart_lines(points(*[(4, 0, 0)] * 5, None, None, None), ASCII)[-2].endswith("+--~?")


@pytest.mark.parametrize("width", [20, 80, 200])
@pytest.mark.parametrize("count", [1, 71, 1000])
def test_it_fits_any_width(width, count):
    assert max(map(len, chart_lines(points(*[(1, 3, 99_999)] * count), Look(width)))) <= width


def test_a_page_hatches_each_gap():
    _, chart = html.charts(points((4, 0, 0), None, None, (1, 3, 0), None), "GPUs")
    assert chart.count('class="gap"') == 2
