"""Every page, reached by keys."""

import re
import shlex
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from clustertop.model import Gap, Ledger, Limit, Node, Notice, Queue, Restriction, Total
from clustertop.model.units import times_shown_in
from clustertop.tui.keys import SECTIONS
from tests.support.shell import words_of
from tests.support.tui_fleet import A100, Site, job, node


def colours_in(strips, *parts):
    styles = [segment.style for strip in strips for segment in strip if segment.style]
    colours = [getattr(style, part) for style in styles for part in parts or ("color", "bgcolor")]
    return [colour for colour in colours if colour and not colour.is_default]


def line_with(screen, text):
    return next(line for line in screen.lines if text in line)


def test_it_opens_on_bars_and_nodes_with_a_cell_for_each_device(show):
    screen = show()
    assert re.search(r"gpu/a100 +■+✕+·+ +4/12 free +4 wait +▅", screen.text)
    assert screen.column("NAME") == ["g1", "g2", "g10", "c1"]
    assert "□■□□" in line_with(screen, " g1 ")
    assert "●●●○" in line_with(screen, " g2 "), "only counts are known, so the cells claim no positions"
    assert "✕✕✕✕" in line_with(screen, " g10 ")


def test_unknown_and_very_many_devices(show):
    unknown = Node(name="odd", state="ready", resources={A100: Ledger(total=2)})
    screen = show(Site(nodes=[unknown, node("big", 32, gpus=64)]))
    assert re.search(r"\?/2 gpu/a100 +\?\?", line_with(screen, " odd "))
    assert "████····" in line_with(screen, " big ")


@pytest.mark.parametrize(
    ("key", "heading", "cells"),
    [
        ("1", "RESOURCE", ["gpu/a100", "cpu", "memory"]),
        ("3", "ID", ["11", "12", "13"]),
        ("4", "NAME", ["batch", "short"]),
        ("5", "OWNER", ["user2", "user1"]),
    ],
)
def test_tabs(show, key, heading, cells):
    assert show().press(key).column(heading) == cells


def test_tab_and_arrow_keys_go_round_the_tabs(show):
    screen = show()
    assert "no power" in screen.press("shift+tab", "left", "left", "left").text
    assert "Accelerators lost: 4 gpu down" in screen.text
    assert "RESOURCE" in screen.press("tab", "tab", "tab").text
    assert "USER" in screen.press("l", "right").text


def test_every_tab_keeps_its_title_on_a_standard_terminal(show):
    screen = show().press("?")
    assert re.search(r" \d+/\d+ $", screen.lines[1])
    assert "1:clusters 2:nodes 3:jobs 4:queues 5:usage 6:problems 7:idle 8:limits" in screen.lines[1]


def test_enter_leads_from_cluster_to_node_to_job_and_escape_leads_back(show):
    screen = show(Site(), Site("west")).press("1", "j", "j", "j", "enter")
    assert "clusters ▸ west nodes resource=gpu/a100" in screen.text
    assert screen.column("NAME") == ["g1", "g2", "g10"]
    assert screen.press("j", "enter").column("ID") == ["12"]
    assert "g2 in west: ready" in screen.text
    assert "= free" in screen.press("d").text
    assert "12 is running in batch on west" in screen.press("escape", "enter").text
    assert screen.press("escape", "escape").selected[1][0] == "g2"
    assert screen.press("escape").selected[1][:2] == ["west", "gpu/a100"]


def test_enter_on_a_waiting_job_says_why(show):
    screen = show().press("3", "G")
    assert "Enter why" in screen.text
    assert "13 is pending in short on east" in screen.press("enter").text
    assert re.search(r"Asks for: +4 a100 GPUs", screen.text)


def test_queues_usage_and_problems_open_what_is_behind_them(show):
    screen = show()
    assert screen.press("4", "enter").column("ID") == ["11", "12"]
    assert screen.press("5", "enter").column("ID") == ["12", "13"]
    assert screen.press("escape", "b", "b", "b").column("QUEUE") == ["batch", "short"]
    assert screen.press("G", "enter").column("ID") == ["13"]
    assert "Reason: no power" in screen.press("6", "enter").text


def test_a_usage_row_opens_only_the_jobs_that_it_counts(show):
    waiting = job("2", "user1", 2)
    any_model = replace(waiting, id="3", requested={"gpu": 8})
    held = replace(waiting, id="4", state="held")
    screen = show(Site(nodes=[node("g1", 1)], jobs=[job("1", "user1", 1, "g1"), waiting, any_model, held])).press("5")
    assert screen.column("ACCELERATOR") == [A100, "gpu/any"]
    assert screen.press("enter").column("ID") == ["1", "2"]
    assert screen.press("escape", "j", "enter").column("ID") == ["3"]


def test_the_fit_form_answers_and_follows_the_fleet(show):
    site = Site()
    screen = show(site).press("f", "enter")
    assert "Say what the job needs" in screen.text
    assert "Yes: there is room for 3 a100 GPUs" in screen.press(*"a100:3", "enter").text
    site.nodes[0] = node("g1", 2)
    screen.view.monitor.refresh()
    screen.until(lambda: "No: there is no room" in screen.text)
    assert "cpu: 'q' is not a number of CPUs" in screen.press("tab", "q", "enter").text
    assert "Yes" in screen.press("ctrl+u", "shift+tab", "backspace").paste("2\n").press("enter").text
    assert screen.press("escape").column("NAME")[0] == "g1"


def test_on_a_small_terminal_the_form_shows_its_focus_and_its_answer(show):
    screen = show(size=(40, 10)).press("f", "1", "shift+tab", "shift+tab", "enter")
    assert "as-group" in screen.text
    assert "Yes: there is room" in screen.text
    assert re.search(r"as +\[x", screen.click("as ").press("x").text)


def test_fit_does_not_say_no_while_a_cluster_has_yet_to_answer(show):
    slow = Site("west", nodes=[node("w1")])
    slow.answers.clear()
    screen = show(Site(), slow).press("f", "4", "enter")
    assert "Cannot tell yet: west has not answered" in screen.text
    slow.answers.set()
    screen.until(lambda: "Yes: there is room" in screen.text)


def test_long_lines_of_text_are_folded_and_never_cut(show):
    screen = show(Site(nodes=[node("g1", labels={"long": "x" * 200 + "end"})]))
    assert "xend" in screen.press("d", "w").text


@pytest.mark.parametrize("width", [40, 57, 80])
def test_a_long_command_can_be_copied_from_the_screen(show, width):
    words = ["ssh", "login.example.org", f"scontrol show node {'long-name-' * 9}"]
    machine = replace(node("g1"), check_command=shlex.join(words))
    screen = show(Site(nodes=[machine]), size=(width, 24)).press("d", "G")
    assert words_of("\n".join(screen.body).partition("Check with:")[2].rstrip()) == words


def test_the_fit_form_refuses_a_paste_that_it_had_to_cut(show):
    assert "gpu is too long" in show().press("f").paste("key," * 300).press("enter").text


def test_help_lists_every_key_and_the_footer_the_main_ones(show):
    screen = show(size=(120, 60))
    assert all(hint in screen.lines[-1] for hint in ("/ search", "s sort", "m mine", "f fit", "? keys", "q quit"))
    screen.press("?")
    assert all(keys.help in screen.text for section in SECTIONS.values() for keys in section)
    assert "Ctrl-U" in screen.resize(80, 24).text
    assert "Ctrl-U" not in screen.press("G").text
    assert "NAME" in screen.press("?").text


def test_what_a_cluster_does_not_list_never_looks_like_none(show):
    site = Site(jobs=[], warnings=(Gap.JOBS_INCOMPLETE.notice("only some jobs are visible"),))
    screen = show(site).press("3")
    assert "east is partial: only some jobs are visible" in screen.text
    assert "Nothing to show, but there is no complete list from east" in screen.text
    assert re.search(r"4/12 free +\? wait", screen.text)
    site.jobs = [job("1", "user1", 1)]
    assert "Rows may be missing for east" in screen.refresh().text
    assert "Nothing matches /z, but rows may be missing for east" in screen.press("/", "z").text


def test_a_job_page_shows_an_unknown_amount(show):
    screen = show(Site(jobs=[replace(job("1", "user1", 1), requested=None, chunks=None)])).press("3", "enter")
    assert re.search(r"ACCELERATORS +\?", screen.text)


def test_no_all_clear_where_what_is_held_is_unknown(show):
    screen = show(Site(nodes=[Node(name="odd", state="ready", resources={A100: Ledger(total=2)})])).press("6")
    assert "east did not list all nodes and what is held on them" in screen.text


def test_a_job_page_keeps_the_whole_of_a_long_name(show):
    name = "start-of-the-name-" + "x" * 60
    screen = show(Site(jobs=[job("1", "user1", 1, "g1", name=name)])).press("3", "enter")
    assert f"NAME{name}" in "".join(screen.text.split())


def test_a_source_with_only_totals(show):
    site = Site(warnings=(Notice("note", "totals only"),))
    site.more |= {"nodes": None, "jobs": None, "totals": {A100: Total(total=8, free=2, free_at_least=2)}}
    screen = show(site)
    assert re.search(r"▓+·+ +2/8 free", screen.text)
    assert "no complete list from east" in screen.text
    assert "warning: totals only" in screen.press("1", "enter").text


def test_many_clusters_keep_the_table_on_screen_and_say_what_is_hidden(show):
    screen = show(*(Site(f"site{number}") for number in range(20)))
    assert "and 12 more bars" in screen.text
    assert len(screen.column("NAME")) >= 10
    assert "bars" not in screen.press("t").text
    top = "\n".join(screen.press("t").resize(200, 50).lines[:12])
    assert all(f"site{number} " in top for number in range(20))


def test_a_cluster_with_many_models_leaves_bars_for_the_others(show):
    ledger = node("g").resources[A100]
    varied = Site(nodes=[Node(name="g", state="ready", resources={f"gpu/m{n}": ledger for n in range(12)})])
    screen = show(varied, Site("west"))
    assert re.search(r"west +gpu/a100 .* 4/12 free", screen.text)
    assert "and 6 more bars" in screen.text  # of twelve models and the demand for another, seven are shown


@pytest.mark.parametrize("size", [(80, 24), (200, 50), (40, 8), (20, 3)])
def test_every_page_fits_without_colour_or_unicode_whatever_the_names(show, size):
    name = "節点\x1b[31m\x07[bold]" + "x" * 90
    site = Site("east\x1b]0;", nodes=[node(name, 1)], jobs=[job(name, name, 1, name, name=name)])
    screen = show(site, size=size, colour=False, unicode=False)
    tour = "1 enter enter d escape enter 3 4 5 6 7 i escape : 節 enter escape w 2 l / escape e ? M H f 1 enter"
    for key in tour.split():
        for strip in screen.press(key).strips:
            assert strip.text.isascii()
            assert strip.text.isprintable()
            assert len(strip.text) == size[0]
            assert not colours_in([strip])


def test_colours_are_the_terminals_own(show):
    screen = show()
    assert colours_in(screen.strips)
    for key in "/", "escape", "f":
        assert not colours_in(screen.press(key).strips, "bgcolor")
        assert all(colour.number in range(8) for colour in colours_in(screen.strips))


def test_enter_opens_the_figure_that_is_underlined_or_clicked(show):
    screen = show().press("1")
    assert screen.underlined == A100
    assert screen.press(".").underlined == "4"
    assert screen.press("enter").column("NAME") == ["g1", "g2"]
    assert screen.press("escape", ".", "enter").column("ID") == ["13"]
    assert screen.press("escape").click(A100).column("NAME") == ["g1", "g2", "g10"]


def test_d_gives_the_columns_of_a_queue_that_the_screen_has_no_room_for(show):
    queue = Queue(name="batch", state="open", job_limits={"gpu": 2})
    screen = show(Site(queues=(queue,)), size=(40, 24)).press("4")
    assert "PER JOB" not in screen.text
    assert re.search(r"PER JOB +2 gpu", screen.press("d").text)


def test_advice_names_the_filter_to_type_and_no_flag(show):
    limit = Limit(scope="qos", owner="normal", per="all", resource="gpu", bound=8, used=4)
    screen = show(Site(viewer=None, limits=(limit,), limits_read="everybody")).press("8")
    assert "Name a user (:as=)" in screen.words


def test_when_answers_for_the_selected_job_and_for_a_new_one(show):
    screen = show().press("3", "G", "W")
    assert "13 in short on east:" in screen.text
    assert "batch on east: now" in screen.press("ctrl+u", "tab", "2", "enter").text


def test_one_page_has_my_jobs_where_i_could_start_and_my_limits(show):
    dead = Site("west")
    dead.error = "refused"
    screen = show(Site(), dead, size=(80, 30)).press("M")
    assert screen.column("ID")[0] == "11"
    assert "user2" not in screen.text
    assert re.search(r"east +1 gpu/a100 +yes +on g2 in \w+; no limits were read", screen.text)
    assert "There may be more on west." in screen.text
    assert "Your limits" in screen.text


def test_a_forms_advice_names_its_fields_and_a_line_to_paste_keeps_its_flags(show):
    reserved = node("g1", state="ready", restrictions=(Restriction(kind="taint", key="team"),))
    screen = show(Site(nodes=[replace(reserved, state="restricted")], jobs=[], scheduler="mesos"), size=(80, 40))
    assert "add tolerate [KEY]." in screen.press("f", "1", "enter").words
    screen = show().press("W", "shift+tab", *"east", "enter")
    assert "as in gpu [2] time [4h]" in screen.words
    assert re.search(r"sbatch .*--gres=gpu", screen.press("tab", "tab", *"a100:2", "enter").text)


def test_a_form_explains_the_field_that_has_the_focus(show):
    screen = show().press("f")
    assert "GPUs on each node" in screen.text
    assert "CPUs on each node" in screen.press("tab").text


def test_when_is_about_the_selected_job_although_another_cluster_has_that_id(show):
    screen = show(Site(), Site("west")).press("3", "G", "W")
    assert "13 in short on west:" in screen.text
    assert "on east" not in screen.text


def test_my_page_gives_the_selected_jobs_whole_reason_and_can_be_about_somebody_else(show):
    screen = show(Site(viewer=None)).press("M")
    assert screen.words.count("give it with :as=USER") == 1
    screen.press(":", *"as=user2", "enter")
    assert "13: It waits for resources to become free." in screen.words
    assert "Could a small job of yours start now?" in screen.text
    assert "13: It waits" not in screen.press("j").words


def test_pages_give_times_in_the_zone_that_was_asked_for(show):
    with times_shown_in(ZoneInfo("Asia/Tokyo")):
        assert re.search(r"as of .* JST", show().press("e").text)


def test_a_holders_total_stands_once_beside_their_rows(show):
    screen = show(Site(), Site("west")).press("5")
    assert [line.split()[:2] for line in screen.body[1:3]] == [["user2", "6"], ["user2", "west"]]


def test_a_cluster_that_is_down_is_not_blamed_for_not_knowing_who_asks(show):
    dead = Site("west")
    dead.error = "refused, " * 20
    screen = show(Site(jobs=[]), dead).press("m")
    assert "no complete list from west" in screen.text
    assert "who you are" not in screen.text
    assert "(e shows all)" in screen.text


def test_a_node_is_said_to_have_no_job_only_if_no_filter_hides_one(show):
    screen = show()
    assert "No job is on this node." in screen.press("G", "enter").text
    assert "Nothing passes these filters." in screen.press("escape", "g", "enter", ":", *"user=nobody", "enter").text


def test_a_nodes_free_model_stays_in_sight_where_its_list_is_too_long(show):
    held, free = (Ledger.of(total=2, allocatable=2, allocated=count, usable=True) for count in (2, 0))
    models = {f"gpu/a{number}00-sxm4-80gb": held for number in range(1, 9)} | {"gpu/v100-sxm2-32gb": free}
    screen = show(Site(nodes=[Node(name="mixed", state="ready", resources=models)], jobs=[]))
    assert re.search(r"2/2 v100, 0/2 a100.* \+\d", line_with(screen, "mixed"))
