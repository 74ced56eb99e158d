"""Requests and replies as bytes, without a broker."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clustertop import collect
from clustertop.config.file import Config
from clustertop.config.resolver import Resolver
from clustertop.fleet.monitor import Monitor
from clustertop.jointcloud import answers, messages
from clustertop.jointcloud.answers import Answers, Routes
from tests.support.jointcloud_scheduler import ALL, ONE, PACKAGE, outcome, request
from tests.support.makers import Chip, install
from tests.support.unifyops import refusal, resource, unifyops, usual

OWN = "lab=demo:?clusters=1&jointcloud_id=2"
FAILED = "get all resource data failed"


@pytest.fixture
def ops():
    with unifyops() as mock:
        yield mock


class LocalCollector:
    """Answers requests in this process, as the collector would without a broker in between."""

    def __init__(self, *addresses, max_age=30, patterns=()):
        routes = Routes.of(Resolver(Config()).entries(addresses))
        self._answers = Answers(routes, Monitor(routes.entries, patterns=patterns), max_age)

    def submit(self, message):
        return self._answers.answer(messages.decode(message))

    def reply(self, message):
        return received(self.submit(message))

    def ask(self, name, **fields):
        return outcome(self.reply(request(name, **fields)))


def received(reply):
    return json.loads(reply if isinstance(reply, bytes) else reply.result(60))


def test_counts_are_integer_literals_and_sizes_are_gb(ops):
    ops.centres[1] = [resource("MEMORY", 2, 0.5, "TB"), resource("TPU", 4, 4), resource("CPU", 8.0, "2.9")]
    datas = LocalCollector(ops.address).ask(ALL, uopSlwNodeID=1)["datas"]
    assert json.dumps(datas) == json.dumps(
        [
            resource("CPU", 8, 2),
            *(resource(name, 0, 0) for name in ("NPU", "GPU", "MLU")),
            resource("STORAGE", 0.0, 0.0, "GB"),
            resource("MEMORY", 2048.0, 512.0, "GB"),
        ]
    )


def test_an_unknown_kind_is_left_out_of_a_list_and_fails_a_single_request(ops):
    ops.replies |= {"getIndicatorData": refusal(), "getGPUData": refusal()}
    desk = LocalCollector(ops.address)
    assert desk.ask(ALL, uopSlwNodeID=1) == {"datas": [item for item in usual() if item["name"] != "GPU"]}
    assert desk.ask(ONE, uopSlwNodeID=1, type="GPU") == "get resource data failed"
    ops.centres[2] = [resource(name, None, None) for name in messages.KINDS]
    assert desk.ask(ALL, uopSlwNodeID=2) == {"datas": None}


def test_a_plain_machines_npus_and_mlus_are_sent(tmp_path, monkeypatch):
    install(tmp_path, "npu-smi", Chip(3300), Chip(20000, 90, (41, "python")))
    install(tmp_path, "cnmon", Chip())
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    datas = LocalCollector("local:?jointcloud_id=2").ask(ALL, uopSlwNodeID=2)["datas"]
    assert resource("NPU", 2, 1) in datas
    assert resource("MLU", 1, 1) in datas


def test_more_available_than_exists_is_not_passed_on(ops):
    ops.centres[1] = [resource("GPU", 24, 100)]
    desk = LocalCollector(ops.address)
    assert "GPU" not in [item["name"] for item in desk.ask(ALL, uopSlwNodeID=1)["datas"]]
    assert desk.ask(ONE, uopSlwNodeID=1, type="GPU") == "get resource data failed"


def test_old_figures_of_a_source_that_still_answers_are_not_sent():
    old = "demo:?clusters=1&at=2020-01-05T10:00:00Z&jointcloud_id=2"
    assert LocalCollector(old).ask(ALL, uopSlwNodeID=2) == {"datas": None}
    assert LocalCollector(old).ask(ONE, uopSlwNodeID=2, type="CPU") == "get resource data failed"
    assert LocalCollector(old, max_age=1e10).ask(ONE, uopSlwNodeID=2, type="CPU")["data"]["total"]["value"] > 0


def test_an_own_cluster_wins_over_the_centre_with_its_id(ops):
    desk = LocalCollector(ops.address, OWN)
    assert desk.ask(ALL, uopSlwNodeID=2) != {"datas": usual()}
    assert ops.calls == []
    assert desk.ask("GetAllSlwNodeInfo") == {
        "nodes": [{"id": 1, "name": "north", "slwRegionID": 4}, {"id": 2, "name": "lab", "slwRegionID": 5}]
    }


def test_without_unifyops_only_own_ids_are_known():
    desk = LocalCollector(OWN)
    assert desk.ask(ALL, uopSlwNodeID=1) == FAILED
    assert desk.ask("GetAllSlwNodeInfo") == {"nodes": [{"id": 2, "name": "lab", "slwRegionID": 0}]}


def test_each_id_can_have_its_own_cluster_of_one_source(caplog):
    fleet = "demo:?clusters=2"
    names = [report.cluster for report in collect(fleet)]
    addresses = f"a={fleet}&jointcloud_id=11", f"b={fleet}&jointcloud_id=12", OWN
    desk = LocalCollector(*addresses, patterns=[f"a/{names[0]}", f"b/{names[1]}"])
    first, second = (desk.ask(ALL, uopSlwNodeID=number)["datas"] for number in (11, 12))
    assert first != second
    assert desk.ask(ALL, uopSlwNodeID=2) == FAILED
    assert caplog.records[-1].facts["cause"].startswith("--cluster leaves out lab")


def test_a_broken_list_fails_only_the_request_for_the_list(ops):
    ops.replies["getSlwNodeInfo"] = refusal()
    desk = LocalCollector(ops.address)
    assert desk.ask("GetAllSlwNodeInfo") == "get all slwNode info failed"
    assert desk.ask(ALL, uopSlwNodeID=1) == {"datas": usual()}


@pytest.mark.parametrize(("max_age", "expected"), [(0, FAILED), (3600, {"datas": usual()})])
def test_figures_older_than_max_age_are_never_sent(ops, max_age, expected):
    desk = LocalCollector(ops.address, max_age=max_age)
    desk.ask(ALL, uopSlwNodeID=1)
    del ops.centres[1]
    assert desk.ask(ALL, uopSlwNodeID=1) == expected


def test_keys_match_in_any_case_but_types_do_not(ops):
    desk = LocalCollector(ops.address)
    assert desk.ask(ONE, SLWNODEID=1, Type="MLU", extra=[]) == {"data": usual()[3]}
    for kind in "mlu", "", None, ["MLU"]:
        assert desk.ask(ONE, slwNodeID=1, type=kind) == "invalid resource type"


@pytest.mark.parametrize("fields", [{}, *({"slwNodeID": odd} for odd in ("1", True, 1.5, None, 2**63))])
def test_a_request_without_a_usable_id_reads_nothing(ops, fields):
    assert LocalCollector(ops.address).ask(ALL, **fields) == FAILED
    assert ops.calls == []


def test_an_unknown_request_gets_an_error_of_its_own_type():
    desk = LocalCollector(OWN)
    assert desk.reply(request("Dance"))["body"] == {f"{PACKAGE}.DanceResp": None}
    empty = desk.reply(b'{"type":"AppData","headers":{"requestID":"e"},"body":null}')
    assert empty["headers"]["responseCode"] == "OperationFailed"
    assert empty["body"] is None


def test_waiting_is_bounded_and_leaves_room_for_others(ops, monkeypatch):
    monkeypatch.setattr(answers, "MAX_WAITING_FOR_ONE", 3)
    monkeypatch.setattr(answers, "MAX_AWAITED", 2)
    desk = LocalCollector(ops.address, max_age=0)
    desk.ask(ALL, uopSlwNodeID=1)
    ops.centres[3] = ops.centres[4] = usual()
    gates = [ops.hold(centre) for centre in (2, 3)]
    replies = [desk.submit(request(ALL, uopSlwNodeID=centre)) for centre in (2, 2, 2, 2, 3, 4)]
    assert desk.ask(ALL, uopSlwNodeID=1) == {"datas": usual()}
    for gate in gates:
        gate.set()
    assert [outcome(received(reply)) == FAILED for reply in replies] == [False, False, False, True, False, True]
    assert desk.ask(ALL, uopSlwNodeID=4) == desk.ask(ALL, uopSlwNodeID=2) == {"datas": usual()}


@pytest.mark.parametrize(
    "message",
    [
        b"",
        b"[]",
        b'{"body":{}}',
        b'{"headers":{},"body":{"a":1,"b":2}}',
        b'{"headers":{},"body":["*P.GetAllResourceData",{}]}',
        b'{"headers":{"requestID":"\xff"}}',
        pytest.param(b"[" * 100_000, id="deep"),
    ],
)
def test_undecodable_messages(message):
    with pytest.raises(messages.UndecodableError):
        messages.decode(message)


@pytest.mark.parametrize(
    ("millis", "seconds"), [(15000, 15), (250.0, 0.25), (1, 0.01), (0, None), (-5, None), ("9", None)]
)
def test_heartbeat_interval(millis, seconds):
    assert messages.decode(request(ALL, keep_alive=millis)).heartbeat_seconds == seconds


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 3) | st.sampled_from(["GPU", "", "\x1b"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["slwNodeID", "type", "x"]), inner),
    max_leaves=5,
)


@given(name=st.sampled_from([ONE, ALL, "GetAllSlwNodeInfo", "PackageGetLoadedStgNodes"]), value=_JSON, text=st.text())
def test_any_body_gets_a_reply_of_the_right_type_with_its_id(name, value, text):
    message = {"type": "AppData", "headers": {"requestID": text}, "body": {f"{PACKAGE}.{name}": value}}
    reply = LocalCollector(OWN).reply(json.dumps(message).encode())
    assert reply["headers"]["requestID"] == text
    assert list(reply["body"]) == [f"{PACKAGE}.{name}Resp"]
    assert outcome(reply)
