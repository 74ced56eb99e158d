"""A real kube-scheduler places every `submit` and every emitted manifest, and exactly the copies of a sweep."""

import json
import os
import subprocess
from collections import Counter
from itertools import count
from random import Random

import pytest
import yaml

import clustertop
from clustertop.analysis.fit.parse import parse_request
from clustertop.answers.emit import emit
from clustertop.sources.job_files import job_file_of
from clustertop.transport.decoding import json_documents
from tests.support.control_plane import INSTALL
from tests.support.kube_objects import node, pod, taint
from tests.support.manifests import deployment, template, workload
from tests.support.programs import require, wait_for
from tests.support.real_pods import decision, settle

GPU, PRODUCT = "nvidia.com/gpu", "nvidia.com/gpu.product"
SEEDS = range(5) if os.environ.get("CLUSTERTOP_TEST_FULL") else range(1)
REQUESTS = 12
_serial = count()


def built(kube, dice):
    kube.clear()
    kube.namespace("team")
    for number in range(6):
        labels = {"zone": dice.choice("ab"), PRODUCT: dice.choice(["NVIDIA-A100-SXM4-80GB", "Tesla-T4"])}
        sizes = {
            "cpu": dice.choice(["8", "16"]),
            "memory": "64Gi",
            GPU: dice.choice("24"),
            "pods": dice.choice(["3", "110"]),
        }
        taints = dice.choice([[], [], [taint("team", "a")], [taint(GPU, "present")]])
        kube.create(node(f"n{number}", sizes, labels=labels, taints=taints))
        kube.create(pod(f"held-{number}", f"n{number}", {"cpu": dice.choice("136"), GPU: dice.choice("012")}))
    settle(kube, "n5")
    return clustertop.collect(kube.address)


def probe(spec):
    """It names no namespace."""
    spec = spec | {
        "containers": [{"name": "main", "image": "example.invalid/app", **one} for one in spec["containers"]]
    }
    metadata = {"name": f"probe-{next(_serial)}", "labels": {"trial": "yes"}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def created(kube, namespace, spec):
    made = probe(spec)
    made["metadata"]["namespace"] = namespace
    kube.create(made)
    return made


def submitted(kube, submit, text):
    """Runs the place's own command, and returns the objects as the server has stored them."""
    command = [require(submit.argv[0], INSTALL), *submit.argv[1:], f"--cache-dir={kube.folder}/cache", "--output=json"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, (done.stderr, text)
    return [json.loads(bytes(document)) for document in json_documents(done.stdout.encode(), "kubectl's output")]


def node_of(kube, made):
    """The scheduler may still count the last trial's pods, so a pod that must start is waited for."""
    return wait_for(f"a node for {made}", lambda: kube.get(made)["spec"].get("nodeName"), 30)


def clear(kube):
    for namespace in "default", "team":
        kube.call("DELETE", f"/api/v1/namespaces/{namespace}/pods?labelSelector=trial&gracePeriodSeconds=0")


def assert_balanced(verdicts):
    print(dict(verdicts))
    assert verdicts["yes"] >= 0.3 * verdicts.total()
    assert verdicts["no"] >= 0.3 * verdicts.total()
    assert verdicts["unknown"] <= 0.05 * verdicts.total()


def random_where(dice):
    choices = {"queue": ["", "team"], "tolerate": ["", "team", "*"], "label": ["", "", "zone=a", "zone!=a"]}
    return {name: dice.choice(values) for name, values in choices.items()}


def workloads(pods, replicas):
    """A Job and a Deployment, with all that a real server insists on."""
    labels, spec = {"app": "work"}, probe(pods["spec"])["spec"]
    of_job = {"parallelism": replicas, "template": {"spec": {**spec, "restartPolicy": "Never"}}}
    serving = deployment(replicas, {"metadata": {"labels": labels}, "spec": spec})
    serving["spec"]["selector"] = {"matchLabels": labels}
    return [workload("batch/v1", "Job", of_job), serving]


def test_every_emitted_manifest_starts(kube):
    verdicts = Counter()
    for seed in SEEDS:
        dice = Random(seed)
        reports = built(kube, dice)
        for _ in range(REQUESTS):
            pods, replicas = template({"cpu": dice.choice("1248"), GPU: dice.choice("0123")}), dice.choice([1, 2, 3, 5])
            text = yaml.safe_dump(dice.choice(workloads(pods, replicas)), default_flow_style=dice.choice([False, None]))
            file = job_file_of("job.yaml", text.encode())
            emitted = emit(reports, file, parse_request(random_where(dice), file.request))
            verdicts[emitted.answer.verdict] += 1
            assert bool(emitted.text) == (emitted.answer.verdict == "yes"), text
            if emitted.text:
                (found,) = submitted(kube, emitted.answer.places[0].submit, emitted.text)
                namespace = found["metadata"]["namespace"]
                for _ in range(replicas):  # No controller is there to make the pods.
                    node_of(kube, created(kube, namespace, found["spec"]["template"]["spec"]))
                kind, name = f"{found['kind'].lower()}s", found["metadata"]["name"]
                path = f"/apis/{found['apiVersion']}/namespaces/{namespace}/{kind}/{name}"
                kube.call("DELETE", f"{path}?propagationPolicy=Background")
                clear(kube)
    assert_balanced(verdicts)


def test_a_sweep_starts_exactly_its_copies(kube):
    verdicts, started = Counter(), 0
    for seed in SEEDS:
        dice = Random(seed)
        reports = built(kube, dice)
        for _ in range(REQUESTS):
            flags = random_where(dice) | {"copies": dice.choice("123469"), "cpu": dice.choice(["1", "2500m", "6"])}
            flags["gpu"] = dice.choice(["", "1", "2", "a100:1", "t4,a100:1", "a100,t4:2"])
            answer = clustertop.fit(reports, parse_request(flags))
            verdicts[answer.verdict] += 1
            submits = [place.submit for place in dice.sample(answer.places, len(answer.places))]
            specs = [(submit.namespace, yaml.safe_load(submit.manifest)["spec"]) for submit in submits]
            nodes = []
            for submit, (_, spec) in zip(submits, specs, strict=True):
                text = yaml.safe_dump_all(probe(spec) for _ in range(submit.times))
                nodes += [node_of(kube, made) for made in submitted(kube, submit, text)]
            assert len(nodes) == sum(place.copies for place in answer.places)
            assert (len(nodes) == int(flags["copies"])) == (answer.verdict == "yes")
            for spec in specs if answer.verdict == "no" else ():
                assert decision(kube, created(kube, *spec)) == "waits", flags
            started += len(nodes)
            clear(kube)
    print(f"{started} copies started")
    assert_balanced(verdicts)


def test_a_place_names_its_context_and_namespace(kube):
    kube.create(node("n"))
    (place,) = clustertop.fit(clustertop.collect(kube.address), parse_request({"cpu": "1"})).places
    submit = place.submit
    with open(submit.kubeconfig) as file:  # noqa: PTH123
        assert submit.context == yaml.safe_load(file)["current-context"]
    flags = f"--kubeconfig={submit.kubeconfig}", f"--context={submit.context}", "--namespace=default"
    assert submit.argv == ("kubectl", *flags, "create", "-f", "-")


MERGED = """\
apiVersion: v1
kind: Pod
metadata: {name: merged, labels: {trial: "yes"}}
spec:
  <<: {nodeSelector: {zone: a}, tolerations: [{key: other, operator: Exists}]}
  containers: [{name: main, image: example.invalid/app, resources: {requests: {cpu: "1"}}}]
"""


@pytest.mark.parametrize("merge", ["{", "\n    - {"])
def test_kubectl_sees_what_is_added_beside_a_merge(kube, merge):
    kube.clear()
    kube.create(node("kept", labels={"zone": "a"}, taints=[taint("team", "a")]))
    file = job_file_of("pod.yaml", MERGED.replace("<<: {", f"<<: {merge}").encode())
    emitted = emit(clustertop.collect(kube.address), file, parse_request({"tolerate": "team"}, file.request))
    (made,) = submitted(kube, emitted.answer.places[0].submit, emitted.text)
    assert {"team", "other"} <= {toleration["key"] for toleration in made["spec"]["tolerations"]}
    assert node_of(kube, made) == "kept"
