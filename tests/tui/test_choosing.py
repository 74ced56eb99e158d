"""Moving, sorting and filtering, by keys and by mouse."""

import string

import pytest

from clustertop.render import cells
from clustertop.tui.frame.trend import Trend
from clustertop.tui.widgets.fields import MAX_LENGTH
from tests.support.tui_fleet import Site, job, node


def many(count=200):
    return Site(nodes=[node(f"n{number}", number % 5) for number in range(count)])


def test_arrow_and_vi_keys_move_alike(show):
    screen = show(many())
    page = len(screen.column("NAME"))
    moves = [("j", "down", 1), ("ctrl+f", "pagedown", page), ("ctrl+d", "ctrl+d", page // 2), ("G", "end", 199)]
    for vi, arrow, row in moves:
        assert screen.press("g", vi).selected[1][0] == f"n{row}"
        assert screen.press("home", arrow).selected[1][0] == f"n{row}"
    assert screen.press("j", "k", "up", "pageup").selected[1][0] == f"n{197 - page}"


def test_the_search_narrows_as_you_type(show):
    screen = show()
    assert screen.press("/", "G", "1").column("NAME") == ["g1", "g10"]
    assert screen.press(*" !g1", "0").column("NAME") == ["g1"], "a longer !word lets rows back in"
    assert screen.press("ctrl+w", *"!power").column("NAME") == ["g1"]
    assert "Nothing matches /G1 !power q" in screen.press(" ", "q").text
    assert screen.press("ctrl+w", "ctrl+w", "enter", "j").selected[1][0] == "g10"
    assert "/G1" in screen.text
    assert screen.press("escape").column("NAME") == ["g1", "g2", "g10", "c1"]
    assert screen.selected[1][0] == "g10"
    assert len(screen.press("/", "c", "1", "escape").column("NAME")) == 4


def test_columns_close_up_around_the_rows_that_a_search_leaves(show):
    jobs = [job("1", "user1", 1, "g1"), job("a-long-id-" * 4, "user2", 1, "a-node-with-a-long-name")]
    screen = show(Site(jobs=jobs)).press("3", "/", *"user1")
    assert not any("GiB" in line for line in screen.body)
    assert screen.press("enter").body[1].split()[:6] == ["ID", "USER", "QUEUE", "STATE", "CPU", "GiB"]


def test_columns_sort_in_turn_and_in_reverse(show):
    screen = show()
    assert screen.press("s").column("NAME▲") == ["c1", "g1", "g2", "g10"]
    assert screen.press("S").column("NAME▼") == ["g10", "g2", "g1", "c1"]
    assert screen.press(">", ">").column("NAME") == ["c1", "g1", "g2", "g10"]
    assert "FREE CPU▼" in screen.text
    assert screen.press("<", "<", "<").column("NAME") == ["g1", "g2", "g10", "c1"]


def test_one_key_shows_only_my_jobs(show):
    screen = show()
    assert screen.press("m").column("ID") == ["11"]
    assert "only mine" in screen.text
    assert screen.press("5").column("OWNER") == ["user1"]
    assert screen.press("m", "3").column("ID") == ["11", "12", "13"]


def test_mine_says_when_a_cluster_cannot_tell_who_i_am(show):
    assert "can say who you are" in show(Site(viewer=None)).press("m").text


def test_a_queue_on_the_command_line_narrows_the_tabs(show):
    assert show(queue="short").press("3").column("ID") == ["13"]


def test_wide_shows_every_column_and_scrolls_sideways(show):
    screen = show()
    assert "QUEUES" not in screen.press("w").text
    assert "QUEUES" in screen.press(*"l" * 15).text
    assert screen.column("NAME")[0] == "g1"
    assert "STATE" in screen.press(*"h" * 15).text


def test_a_name_as_wide_as_the_screen_scrolls_away_too(show):
    screen = show(Site(jobs=[job("framework-" * 9, "user1", 1, "g1")])).press("3", "w")
    assert screen.press("l", "l").column("USER") == ["user1"]


def test_the_mouse(show):
    screen = show(many())
    assert screen.click(" n3 ").selected[1][0] == "n3"
    assert "nodes ▸ n3" in screen.click(" n3 ").text
    assert screen.click("Esc back").wheel(down=True).wheel(down=True).column("NAME")[0] == "n6"
    assert screen.wheel(down=False).column("NAME")[0] == "n3"
    assert screen.click("NAME").click("NAME").column("NAME")[0] == "n199"
    assert screen.click("3:jobs").column("ID")[0] == "11"
    assert "clusters ▸ east nodes resource=gpu/a100" in screen.click("/800 free").text


def test_a_key_formats_no_more_rows_than_fit_on_screen(show, monkeypatch):
    screen, formatted = show(many(3000)), []
    monkeypatch.setattr(cells, "state", lambda word: formatted.append(word) or word)
    assert screen.press("G").selected[1][0] == "n2999"
    assert 0 < len(formatted) < 300


def test_a_line_is_edited_as_in_a_shell(show):
    screen = show().type_ahead(*"/acd", "left", "left", "b", "delete", "end", "e", "home", "right", "backspace")
    assert screen.lines[-2].strip() == "/bde"


def test_a_paste_is_printable_and_has_a_limit(show):
    text = show().press("/").paste("\x1b\n" + "x" * 2000).view.focused.value
    assert text.isprintable()
    assert len(text) == MAX_LENGTH


@pytest.mark.parametrize("opening", "/f")
def test_no_character_is_a_command_in_a_field_even_if_it_was_typed_ahead(show, opening):
    typed = string.ascii_letters + string.digits + string.punctuation + " é"
    screen = show().type_ahead(opening, *typed)
    assert screen.view.focused.value == typed
    assert "paused" not in screen.text


def test_keys_that_were_typed_ahead_keep_their_order(show):
    screen = show().press("3").type_ahead(*"/user22", "backspace", "enter", "j", "enter")
    assert "13 is pending" in screen.text


def test_a_trend_reaches_back_to_the_start():
    trend = Trend()
    for number in range(10_000):
        trend.add(0 if number < 5000 else 1)
    assert trend.line(8).startswith("▁▁▁")
    assert trend.line(8).endswith("▇▇▇")


def test_filters_are_typed_as_in_the_api_and_escape_clears_them(show):
    screen = show().press("3", ":")
    assert "user=" in screen.lines[-2]
    assert screen.paste("state=running user=user2").press("enter").column("ID") == ["12"]
    assert "jobs  state=running  user=user2" in screen.text
    assert screen.press(":", "ctrl+w", "enter").column("ID") == ["11", "12"]
    assert screen.press("escape").column("ID") == ["11", "12", "13"]


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("stat=running", "this table has no filter 'stat'"),
        ("state=runing", "jobs has no state 'runing'"),
        ("state", "state needs a value"),
        ("name='x", "a quote is not closed"),
        ("queue=a queue=b", "queue is given twice"),
    ],
)
def test_a_wrong_filter_is_refused_and_changes_no_row(show, line, error):
    screen = show().press("3", ":").paste(line).press("enter")
    assert error in screen.text
    assert screen.press("escape").column("ID") == ["11", "12", "13"]


def test_the_jobs_behind_a_usage_row_keep_its_filters(show):
    screen = show().press("5", ":").paste("state=pending").press("enter", "enter")
    assert screen.column("ID") == ["13"]
