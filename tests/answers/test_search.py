"""The search language that all front ends share."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clustertop import collect
from clustertop.answers.jobs import JOBS
from clustertop.answers.search import Search, search_texts
from tests.support.kubernetes import LAB

TYPED = st.text("ab! ", max_size=6)
TEXTS = ["", "a", "b", "ab", "ba", "aab", "a b", "!a", "bb"]


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("!running", ["wants-8-gpus", "dra-waiting", "gated"]),
        ("PENDING !dra- !running", ["wants-8-gpus", "gated"]),
        ("bert a100-sick", ["bert-worker-0", "bert-worker-1"]),
        ("gated !", ["gated"]),
        ("gpu-mig", ["mig-large", "mig-small"]),
        ("none", []),
    ],
)
def test_a_row_has_every_word_and_none_that_is_negated(typed, names):
    rows = JOBS.rows(JOBS.context(collect(LAB)))
    assert [rows[position].name for position in Search.parse(typed).pick(JOBS.search_texts(rows))] == names


def test_the_quick_texts_of_jobs_are_those_of_their_searched_fields():
    rows = JOBS.rows(JOBS.context([*collect(LAB), *collect("demo:")]))
    assert all(any(getattr(row, name) for row in rows) for name in JOBS.searched)
    assert JOBS.search_texts(rows) == search_texts(rows, ("cluster", *JOBS.searched))


@settings(derandomize=True, deadline=None)
@given(TYPED)
def test_picking_keeps_the_order_and_agrees_with_matching(typed):
    search, backwards = Search.parse(typed), range(len(TEXTS))[::-1]
    assert list(search.pick(TEXTS, backwards)) == [place for place in backwards if search.matches(TEXTS[place])]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TYPED, TYPED)
def test_a_narrower_search_finds_nothing_new(first, more):
    before, after = Search.parse(first), Search.parse(first + more)
    if after.narrows(before):
        assert set(after.pick(TEXTS)) <= set(before.pick(TEXTS))


def test_another_letter_narrows_a_wanted_word_but_widens_a_negated_one():
    assert Search.parse("ab").narrows(Search.parse("a"))
    assert not Search.parse("!ab").narrows(Search.parse("!a"))
