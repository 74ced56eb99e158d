"""Readers who could take every worker: a search that is typed key by key, and the slow tables."""

import threading
from concurrent.futures import ThreadPoolExecutor

from clustertop.model import ConfigError
from clustertop.server import published
from clustertop.server.reply_cache import WORKERS
from tests.support.programs import wait_for
from tests.support.serve import DEMO, read, site


def test_searches_share_one_table_and_hold_up_no_other_reader(monkeypatch):
    build_table, may_end, built = published.build_table, threading.Event(), []

    def slow_for_jobs(fleet, name, query):
        if name == "jobs":
            built.append(name)
            assert may_end.wait(60)
        return build_table(fleet, name, query)

    monkeypatch.setattr(published, "build_table", slow_for_jobs)
    typed = ["running"[:length] for length in range(WORKERS + 4)]
    with site(*read(DEMO)) as server, ThreadPoolExecutor(len(typed)) as pool:
        try:
            replies = [pool.submit(server.get, "/api/v1/jobs", search=keys) for keys in typed]
            wait_for("the searches", lambda: sum(one.is_served for one in list(server.connections.open)) == len(typed))
            assert server.get("/api/v1/nodes").status == 200
        finally:
            may_end.set()
        assert {reply.result().status for reply in replies} == {200}
    assert built == ["jobs"]


def test_usual_weeks_hold_up_no_other_reader(monkeypatch):
    build_table, may_end = published.build_table, threading.Event()

    def slow_for_usually(fleet, name, query):
        if name == "usually":
            assert may_end.wait(60)
            raise ConfigError("that will do")
        return build_table(fleet, name, query)

    monkeypatch.setattr(published, "build_table", slow_for_usually)
    sizes = range(1, WORKERS + 2)
    with site(*read(DEMO)) as server, ThreadPoolExecutor(len(sizes)) as pool:
        try:
            replies = [pool.submit(server.get, "/api/v1/usually", gpu=size) for size in sizes]
            wait_for("the weeks", lambda: sum(one.is_served for one in list(server.connections.open)) == len(sizes))
            assert server.get("/api/v1/nodes").status == 200
        finally:
            may_end.set()
        assert {reply.result().status for reply in replies} == {400}
