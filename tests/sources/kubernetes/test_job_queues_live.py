"""Reading Kueue and Volcano from a real API server. It has their kinds, as definitions of ours, but no controllers."""

from contextlib import contextmanager
from functools import partial

import pytest
import yaml

from tests.support.control_plane import TOKENS, ApiError
from tests.support.following import at_time_of, following, report_when
from tests.support.http import Reply
from tests.support.job_queues import (
    KUEUE,
    VOLCANO,
    judge,
    pod_group,
    pool,
    queue,
    queued_job,
    volcano_job,
    volcano_queue,
    waiting,
)
from tests.support.kubernetes import MockApi, lab_objects, serving, status_reply
from tests.support.ledgers import read_one
from tests.support.programs import ROOT, wait_for

KINDS = {
    KUEUE: "ClusterQueue Cohort ResourceFlavor LocalQueue Workload",
    VOLCANO: "Queue PodGroup",
}
NAMESPACED = "LocalQueue", "Workload", "PodGroup"
RBAC = "rbac.authorization.k8s.io"


def definition(group, kind, version):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "names": {"kind": kind, "plural": f"{kind.lower()}s"},
        "scope": "Namespaced" if kind in NAMESPACED else "Cluster",
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    metadata = {"name": f"{kind.lower()}s.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved, a test"}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": spec,
    }


def exists(kube, path):
    try:
        return kube.call("GET", path)
    except ApiError:
        return False


@contextmanager
def created(kube, objects):
    for thing in objects:
        kube.create(thing)
    try:
        yield
    finally:
        for thing in objects:
            kube.delete(thing)
        for thing in objects:
            path = f"{kube.path_of(thing)}/{thing['metadata']['name']}"
            wait_for(f"{path} to go", lambda path=path: not exists(kube, path))


@contextmanager
def installed(kube, version="v1beta2"):
    """The team has 4 GPUs of quota, of which it uses 1, and one job that waits."""
    versions = {KUEUE: version, VOLCANO: "v1beta1"}
    served = [(group, kind, versions[group]) for group, kinds in KINDS.items() for kind in kinds.split()]
    with created(kube, [definition(*kind) for kind in served]):
        for group, kind, at in served:
            wait_for(f"{kind} to be served", partial(exists, kube, f"/apis/{group}/{at}/{kind.lower()}s"))
        for group in KINDS:
            wait_for(f"{group} to be discovered", lambda group=group: exists(kube, f"/apis/{group}"))
        kube.namespace("team")
        volcano = volcano_queue("lab", capability={"nvidia.com/gpu": 2}), pod_group("gang", "lab", 4)
        for thing in *pool("a"), *queue("team", {"a": 4}, {"a": 1})[:2], waiting("team", "big", 4), *volcano:
            kube.create(thing | {"apiVersion": thing["apiVersion"].replace("v1beta2", version)})
        yield
    for group in KINDS:
        wait_for(f"{group} to go", lambda group=group: not exists(kube, f"/apis/{group}"))


def granted(user, rules, namespace=None):
    kind, name = "Role" if namespace else "ClusterRole", f"queues-{user}"
    common = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": name} | ({"namespace": namespace} if namespace else {})}
    binding = {"roleRef": {"apiGroup": RBAC, "kind": kind, "name": name}, "subjects": [{"kind": "User", "name": user}]}
    return [common | {"kind": kind, "rules": rules}, common | {"kind": f"{kind}Binding", **binding}]


def address_of(kube, user):
    return f"k8s:?kubeconfig={kube.write_kubeconfig(user, {'token': TOKENS[user]}, 'team')}"


@pytest.mark.parametrize("version", ["v1beta2", "v1beta1"])
def test_the_shipped_role_reads_all_that_decides(kube, version):
    shipped = yaml.safe_load_all((ROOT / "deploy/kubernetes/clustertop.yaml").read_text())
    rules = next(thing["rules"] for thing in shipped if thing["kind"] == "ClusterRole")
    with installed(kube, version), created(kube, granted("reader", rules)):
        address = address_of(kube, "reader")
        wait_for("the role to hold", lambda: (found := read_one(address).snapshot) and found.has_all_waiting)
        assert {job.id for job in read_one(address).snapshot.jobs} == {"team/big", "default/gang"}
        assert judge(address, queued_job("team", 3)).verdict == "yes"
        assert judge(address, queued_job("team", 4)).verdict == "no"
        assert judge(address, volcano_job("lab", 3)).verdict == "no"


def test_their_objects_are_watched_until_they_are_uninstalled(kube):
    def check_caught_up(monitor):
        fresh = read_one(kube.address).snapshot
        report_when(monitor, lambda report: report.status == "ok" and at_time_of(report.snapshot, fresh) == fresh)
        return {job.id for job in fresh.jobs}

    with following(kube.address, 3600, changes_at_once=True) as monitor:
        with installed(kube):
            monitor.refresh()
            assert check_caught_up(monitor) == {"team/big", "default/gang"}
            # No round comes for an hour, so only the streams can bring these.
            kube.create(waiting("team", "small", 1))
            kube.delete(waiting("team", "big", 4))
            kube.create(pod_group("second", "lab", 1))
            kube.call("PATCH", f"/apis/{VOLCANO}/v1beta1/queues/lab", {"spec": {"capability": {"nvidia.com/gpu": 9}}})
            kube.call("PATCH", f"/apis/{KUEUE}/v1beta2/clusterqueues/team", {"spec": {"stopPolicy": "Hold"}})
            assert check_caught_up(monitor) == {"team/small", "default/gang", "default/second"}
        monitor.refresh()
        assert check_caught_up(monitor) == set()


def test_an_ordinary_user_sees_their_own_work_and_use_but_gets_no_yes(kube, cli):
    everywhere = granted("member", [{"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]}])
    own = granted(
        "member", [{"apiGroups": [KUEUE], "resources": ["localqueues", "workloads"], "verbs": ["list"]}], "team"
    )
    with installed(kube), created(kube, everywhere + own):
        address = address_of(kube, "member")
        snapshot = wait_for("the roles to hold", lambda: (found := read_one(address).snapshot) and found.jobs and found)
        assert [job.id for job in snapshot.jobs] == ["team/big"]
        assert not snapshot.has_all_waiting
        assert [(limit.owner, limit.bound, limit.used) for limit in snapshot.limits] == [("team/main", None, 1)]
        assert judge(address, queued_job("team", 1)).verdict == "unknown"
        assert judge(address, gpu="1", local_queue="mian").verdict == "no"
        assert "clusterqueues" in cli("doctor", "--from", address, status=None).stdout


def test_a_cluster_without_them_is_asked_once_for_each(tmp_path):
    with serving(tmp_path, api := MockApi(lab_objects())) as address:
        assert read_one(address).snapshot.admission is None
    asked = sorted(request.path for request in api.requests if "kueue" in request.path or "volcano" in request.path)
    assert asked == [f"/apis/{KUEUE}", f"/apis/{VOLCANO}"]


def kueue_replies(replies):
    served = {f"/apis/{KUEUE}": Reply({"versions": [{"version": "v1beta2"}]}), **replies}
    return lambda request: served.get(request.path)


def test_a_list_that_fails_costs_only_what_depends_on_it(tmp_path):
    api = MockApi(lab_objects(), interfere=kueue_replies({f"/apis/{KUEUE}/v1beta2/workloads": status_reply(500)}))
    with serving(tmp_path, api) as address:
        report = read_one(address)
    assert report.status == "ok"
    assert {"queues_unavailable", "queued_work_unknown"} <= {warning.code for warning in report.snapshot.warnings}


def test_the_visibility_api_gives_the_place_among_workloads_that_cannot_be_seen(tmp_path):
    prefix, own = f"/apis/{KUEUE}/v1beta2", "namespaces/team"
    _, local_queue, _ = queue("team", {}, status={"pendingWorkloads": 1})
    line = [{"metadata": {"name": "job-big", "namespace": "team"}, "positionInClusterQueue": 7}]
    replies = {f"{prefix}/{resource}": status_reply(403) for resource in ("workloads", "localqueues", "clusterqueues")}
    replies |= {
        f"{prefix}/{own}/workloads": Reply({"kind": "WorkloadList", "items": [waiting("team", "big", 4)]}),
        f"{prefix}/{own}/localqueues": Reply({"kind": "LocalQueueList", "items": [local_queue]}),
        f"/apis/visibility.{KUEUE}/v1beta2/{own}/localqueues/main/pendingworkloads": Reply({"items": line}),
    }
    with serving(tmp_path, MockApi(lab_objects(), interfere=kueue_replies(replies)), namespace="team") as address:
        assert read_one(address).snapshot.jobs[-1].queueing.place_in_line == 7
