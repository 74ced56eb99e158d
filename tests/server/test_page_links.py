"""Follows every figure's link on captures of real schedulers, and adds up the rows that the page then shows."""

import os
import re
from urllib.parse import parse_qsl

import pytest
from msgspec.structs import replace

from clustertop.model.keys import WHOLE_DEVICES, class_of, demand_key, is_accelerator
from clustertop.render import cells
from tests.support.browser import real_fleet, settle
from tests.support.serve import site, stale

STRIDE = 1 if os.environ.get("CLUSTERTOP_TEST_FULL") else 7
"""The full tests follow every link, and the others each seventh."""
# A figure in a table is known by its column, and one on the first screen by its class.
FIGURES = """[...document.querySelectorAll('main a[href^="#/"]')].filter((link) => !/[?&]in=/.test(link.hash))
  .map((link) => [link.hash, link.closest('td')?.dataset.title ?? link.className, link.innerText.trim()])"""
# It is one script, because several round trips for each of some hundred links would take too long.
FOLLOW = """async (addresses) => {
  const pause = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done))), shown = {};
  for (const address of addresses) {
    location.hash = address;
    await pause();
    do await pause(); while (document.querySelector('[aria-busy=true], .block:empty'));
    const links = [...document.querySelectorAll('.tile, tbody .lead a')];
    shown[address] = links.map((link) => new URLSearchParams(link.hash.split('?')[1]))
      .map((opened) => [opened.get('in'), opened.get('node') ?? opened.get('job')]);
  }
  return shown;
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The stale twin of a cluster is left out of the sums, so it must be left out of their rows too."""
    lab, slurm, *others = real_fleet(tmp_path_factory.mktemp("captures"))
    with site(lab, slurm, *others, replace(stale(slurm), cluster="old")) as running:
        yield running


def is_picked(key, wanted):
    return class_of(key) == wanted.removesuffix("/*") if wanted.endswith("/*") else key == wanted


def of_nodes(nodes, wanted, figure):
    ledgers = [ledger for node in nodes for key, ledger in node["resources"].items() if is_picked(key, wanted)]
    return cells.amount(wanted.removesuffix("/*"), sum(ledger[figure] or 0 for ledger in ledgers))


def asked_for(jobs, wanted):
    amounts = [
        (amount or 0) * job["count"]
        for job in jobs
        for key, amount in (job["requested"] or {}).items()
        if is_picked(demand_key(key) if is_accelerator(key) else key, wanted)
    ]
    return cells.amount(wanted.removesuffix("/*"), sum(amounts))


def held(jobs, is_wanted, nodes):
    """A card that several of these jobs share is in the row of each, but counts once."""
    ids = {(job["cluster"], job["id"]) for job in jobs}
    twice = sum(
        max(0, sum((node["cluster"], job_id) in ids for job_id in device["job_ids"] or ()) - 1)
        for node in nodes
        for device in node["devices"] or ()
        if is_wanted(device["key"]) and device["key"] in node["counted_twice"]
    )
    return sum(amount for job in jobs for key, amount in job["accelerators"].items() if is_wanted(key)) - twice


def total_of(rows, kind, text, wanted, nodes):
    """What the rows add up to, for the kind of figure that was clicked. A name has no sum."""
    if kind in ("to-free", "to-total"):
        return of_nodes(rows, wanted, kind.removeprefix("to-"))
    if kind.split()[:1] in (["waiting"], ["limited"]) or kind in ("Waits for", "Waits on limits"):
        return asked_for(rows, wanted)
    if kind in ("Allocated", "Accelerator"):
        return held(rows, wanted.__eq__, nodes)
    if kind == "All cards":
        return held(rows, lambda key: class_of(key) in WHOLE_DEVICES, nodes)
    if kind in ("Cores", "Memory"):
        key = "cpu" if kind == "Cores" else "memory"
        return cells.amount(key, sum(job[key] for job in rows))
    if kind == "Free cores":
        return of_nodes(rows, "cpu", "free")
    if kind == "Nodes up":
        return sum(node["state"] in ("ready", "restricted") for node in rows)
    if re.search(r"(?i)jobs|running|pending|held|suspended", kind) or re.search(r"\d (running|pending)$", text):
        return sum(job["count"] for job in rows)
    return len(rows) if re.search(r"\d (nodes?|out)$", text) else None


@pytest.mark.parametrize(("view", "least"), [("overview", 80), ("usage", 60), ("queues", 30)])
def test_the_rows_behind_each_figure_add_up_to_it(tab, server, view, least):
    rows = {
        "nodes": {(row["cluster"], row["name"]): row for row in server.json("/api/v1/node-details")["rows"]},
        "jobs": {(row["cluster"], row["id"]): row for row in server.json("/api/v1/jobs")["rows"]},
    }
    tab.set_viewport_size({"width": 1280, "height": 2400})  # The map draws only what is near the screen.
    tab.goto(f"#/{view}" if view == "overview" else f"#/{view}?cluster=lab,slurm,pbs,mesos&open=all")
    settle(tab)
    figures = tab.evaluate(FIGURES)[::STRIDE]
    shown = tab.evaluate(FOLLOW, sorted({address for address, _, _ in figures}))
    checked, wrong = 0, []
    for address, kind, text in figures:
        target, _, query = address.removeprefix("#/").partition("?")
        if view == "usage" and target == "nodes":
            continue  # What no listed job holds has no rows of its own, and leads to the nodes that it is on.
        found = [rows[target][tuple(name)] for name in shown[address]]
        clicked = re.search(r"[\d,.]+", text)
        total = total_of(found, kind, text, dict(parse_qsl(query)).get("resource"), rows["nodes"].values())
        if clicked and total is not None:
            checked += 1
            wrong += [] if clicked[0].replace(",", "") == str(total) else [(address, kind, text, total)]
    assert wrong == []
    assert checked >= least // STRIDE
