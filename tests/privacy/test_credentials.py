"""A label or attribute that looks like a credential is gone once it is read, by whichever way it came."""

import io
import json
import tarfile

import pytest

from clustertop.answers.questions import why
from clustertop.privacy.credentials import WITHHELD, is_credential
from clustertop.sources.kubernetes.wire import protobuf
from clustertop.sources.kubernetes.wire.trimming import PodTrimmer
from clustertop.sources.pbs import wire as pbs
from tests.support import kube_objects as kube
from tests.support.captures import all_bytes
from tests.support.ledgers import read_one
from tests.support.mesos import agent, master_state, task

SECRET = "hunter2hunter2"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("wandb-api-key", "x"),
        ("example.com/HF_TOKEN", "x"),
        ("db.pass", "x"),
        ("ssh-key", SECRET),
        ("Authorization", SECRET),
        ("remote", "https://ann:x@git.example"),
    ],
)
def test_what_is_a_credential(name, value):
    assert is_credential(name, value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("app", "token-service"),
        ("tokenizer", "bpe"),
        ("author", "ada-lovelace-byron"),
        ("key", "value"),
        ("env", "prod"),
        ("secrets-store.csi.k8s.io/used", "true"),
    ],
)
def test_what_is_none(name, value):
    assert not is_credential(name, value)


def kubernetes(name):
    pair = {name: SECRET}
    test = {"key": name, "operator": "In", "values": [SECRET]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [test]}]}}
    waiting = kube.pod(
        "p",
        None,
        {"cpu": "1"},
        metadata={"labels": pair | {"team": "vision"}},
        nodeSelector=pair,
        affinity={"nodeAffinity": required},
        tolerations=[{"key": name, "value": SECRET}],
    )
    node = kube.node("n", labels=pair, taints=[kube.taint(name, SECRET)])
    return kube.listed(node, waiting, kube.resource_slice("n", [kube.device("card", **pair)]))


def mesos(name):
    labels = [{"key": name, "value": SECRET}, {"key": "team", "value": "vision"}]
    return master_state([agent("a") | {"attributes": {name: SECRET}}], [task("t", "a", labels=labels)])


def openpbs(name):
    node = {"state": "free", "Mom": "n", "resources_available": {"ncpus": 4, "host": "n", name: SECRET}}
    return {"timestamp": 1767607200, "pbs_version": "23.06.06", "pbs_server": "head", "nodes": {"n": node}}


def saved(tmp_path, document):
    (tmp_path / "saved.json").write_text(json.dumps(document))
    return tmp_path / "saved.json"


@pytest.mark.parametrize("site", [kubernetes, mesos, openpbs])
def test_saved_output_gives_a_capture_without_them(cli, tmp_path, site):
    cli("capture", "-o", tmp_path / "c.tgz", "--from", saved(tmp_path, site("hf_token")))
    assert SECRET.encode() not in all_bytes(tmp_path / "c.tgz")


@pytest.mark.parametrize("site", [kubernetes, mesos, openpbs])
def test_a_snapshot_that_kept_them_opens_without_them(cli, tmp_path, site):
    old = cli("snapshot", "--from", saved(tmp_path, site("harmless"))).stdout.replace("harmless", "hf_token")
    assert SECRET in old
    assert SECRET not in cli("snapshot", "--from", saved(tmp_path, json.loads(old))).stdout


@pytest.mark.parametrize("relayed", [False, True])
@pytest.mark.parametrize("site", [kubernetes, mesos, openpbs])
def test_a_capture_that_kept_them_opens_without_them(cli, tmp_path, site, relayed):
    source = saved(tmp_path, site("harmless"))
    if relayed:
        source = saved(tmp_path, json.loads(cli("snapshot", "--from", source).stdout))
    cli("capture", "-o", tmp_path / "c.tgz", "--from", source)
    with tarfile.open(tmp_path / "c.tgz") as new, tarfile.open(tmp_path / "old.tgz", "w:gz") as old:
        for member in new:
            old.addfile(member, io.BytesIO(new.extractfile(member).read().replace(b"harmless", b"hf_token")))
    assert SECRET.encode() in all_bytes(tmp_path / "old.tgz")
    cli("capture", "-o", tmp_path / "again.tgz", "--from", tmp_path / "old.tgz")
    assert SECRET.encode() not in all_bytes(tmp_path / "again.tgz")


def test_pods_as_protobuf_come_without_them():
    page = protobuf._message_class("PodList")()
    labels = page.items.add().metadata.labels
    for name in b"team", b"hf_token":
        labels.add(key=name, value=SECRET.encode())
    body = page.SerializeToString()
    envelope = b"k8s\0\x0a\x09\x12\x07PodList\x12" + bytes([len(body)])
    (pod,) = protobuf.PodPages(PodTrimmer()).decode([envelope, body], "the page")[2]
    assert pod.metadata.labels == {"team": SECRET}


def test_other_labels_stay(tmp_path):
    assert read_one(saved(tmp_path, kubernetes("hf_token"))).snapshot.jobs[0].labels == {"team": "vision"}


def test_a_job_still_matches_the_node_that_it_asks_for(tmp_path):
    answer = why([read_one(saved(tmp_path, kubernetes("hf_token")))], "p")
    assert [count.code for count in answer.jobs[0].obstacles] == ["fits"]


def test_a_pbs_job_keeps_its_amounts_but_no_credential():
    job = pbs.Job(select=f'2:ncpus=4:tokens=40000:db_password="a:{SECRET}"+1:mem=2gb')
    assert job.select == f"2:ncpus=4:tokens=40000:db_password={WITHHELD}+1:mem=2gb"
