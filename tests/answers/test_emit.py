"""`fit --emit`. The real schedulers' tests submit what it prints."""

import json

import pytest
import yaml

import clustertop
from clustertop.analysis.fit.parse import parse_request
from clustertop.answers.emit import emit
from clustertop.model import Queue, Restriction
from clustertop.sources.job_files import job_file_of
from clustertop.sources.kubernetes.job_file.kinds import WORKLOADS
from tests.support.fit_clusters import cluster, node
from tests.support.job_queues import KUEUE, queued_job, recorded_objects, saved
from tests.support.manifests import deployment, template
from tests.support.pbs_samples import OPEN, report_of, vnode
from tests.support.pbs_samples import cluster as pbs_cluster

DEMO = "--from", "demo:?at=2026-01-05T10:00:00Z"
SLURM = cluster(
    node("full", held={"cpu": 32}, queues=("busy",)),
    *(node(name, queues=("idle",)) for name in ("free1", "free2")),
    scheduler="slurm",
    queues=tuple(Queue(name=name, state="open", default=name == "busy", quota={}) for name in ("busy", "idle")),
)
KUBERNETES = cluster(
    node("kept", labels={"zone": "a"}, state="restricted", restrictions=(Restriction(kind="taint", key="team"),)),
    scheduler="kubernetes",
    queues=(Queue(name="lab", state="open", all_nodes=True, quota={}),),
)
TOLERATION = {"key": "team", "operator": "Exists"}
POD = template({"cpu": "1"})
JOB = {"template": POD}
REPLICAS = {"replicas": 1, "template": POD}
RAY = {"headGroupSpec": JOB, "workerGroupSpecs": [REPLICAS]}
JOB_SET = {"replicatedJobs": [{"name": "node", "template": {"spec": JOB}}]}
SPECS = {
    "Pod": POD["spec"],
    "CronJob": {"jobTemplate": {"spec": JOB}},
    "JobSet": JOB_SET,
    "LeaderWorkerSet": {"leaderWorkerTemplate": {"size": 2, "leaderTemplate": POD, "workerTemplate": POD}},
    "RayCluster": RAY,
    "RayJob": {"rayClusterSpec": RAY, "submitterPodTemplate": POD},
    "RayService": {"rayClusterConfig": RAY},
    "TrainJob": {"runtimeRef": {"name": "own"}},
    **{
        f"{name}Job": {f"{name.lower()}ReplicaSpecs": {"Worker": REPLICAS}}
        for name in ("PyTorch", "Paddle", "TF", "JAX")
    },
    **{f"{name}Job": {f"{name.lower()}ReplicaSpecs": {"Worker": REPLICAS}} for name in ("MX", "MPI")},
    "XGBoostJob": {"xgbReplicaSpecs": {"Master": REPLICAS, "Worker": REPLICAS}},
}


def emitted(report, text, **flags):
    file = job_file_of("job", text if isinstance(text, bytes) else text.encode())
    return emit([report], file, parse_request(flags, file.request)).text


def moved(text, **flags):
    return emitted(KUBERNETES, text, queue="lab", tolerate="team", **flags)


def pod_specs(value):
    if isinstance(value, dict) and "containers" in value:
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from pod_specs(inner)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("#SBATCH -p busy  # usual\n#SBATCH --mem=1G\n", "#SBATCH --partition=idle  # usual\n#SBATCH --mem=1G\n"),
        ("#SBATCH -p busy --mem=1G\n", "#SBATCH -p busy --mem=1G\n#SBATCH --partition=idle\n"),
        ("#SBATCH --mem=1G\n# why\n", "#SBATCH --mem=1G\n#SBATCH --partition=idle\n# why\n"),
        ("#SBATCH -p idle --mem=1G\n", "#SBATCH -p idle --mem=1G\n"),
        ("#SBATCH -a 1-4 --mem=1G\n#SBATCH -p busy\n", "#SBATCH -a 1-4 --mem=1G\n#SBATCH --partition=idle\n"),
        (
            "#SBATCH --mem=1G\n#SBATCH hetjob\n#SBATCH -c 2\n",
            "#SBATCH --mem=1G\n#SBATCH --partition=idle\n#SBATCH hetjob\n#SBATCH -c 2\n#SBATCH --partition=idle\n",
        ),
    ],
)
def test_a_script_changes_only_in_where_it_goes(before, after):
    body = "cat <<EOF  \n\tkept $as is \nEOF\necho done >"
    assert emitted(SLURM, f"#!/bin/sh\n{before}{body}") == f"#!/bin/sh\n{after}{body}"


def test_a_script_from_windows_comes_out_as_sbatch_takes_it():
    saved = b"\xef\xbb\xbf#!/bin/sh\r\n#SBATCH -p idle --mem=1G\r\ntrue\r\n"
    assert emitted(SLURM, saved) == "#!/bin/sh\n#SBATCH -p idle --mem=1G\ntrue\n"


@pytest.mark.parametrize(
    ("directives", "flags"), [("-c 33", {}), ("-c 1", {"queue": "busy"}), ("--hold", {}), ("-d afterok:1", {})]
)
def test_nothing_is_given_unless_it_starts_now(directives, flags):
    assert emitted(SLURM, f"#!/bin/sh\n#SBATCH --mem=1G {directives}\n", **flags) is None


def test_a_pbs_script_gets_its_queue():
    queues = {"shut": OPEN | {"started": "False"}, "work": OPEN}
    report = report_of(pbs_cluster("openpbs", {"a": vnode("a")}, {}, queues, {}))
    script = "#!/bin/sh\n#PBS -q {}\n#PBS -l \\\nselect=1:ncpus=2\n{}run\n"
    assert emitted(report, script.format("shut", ""), account="a b") == script.format("work", "#PBS -A 'a b'\n")


def test_a_manifest_keeps_its_comments_and_order():
    text = """\
# The settings.
kind: ConfigMap
metadata: {name: settings}
data:
  script: |
    echo 010 yes
---
---
kind: Pod
metadata:
  name: work  # mine
spec:
  containers:
  - resources: {requests: {cpu: 1}}
  nodeSelector:
  tolerations:
    # An old one.
    - key: old
      operator: Exists
"""
    expected = (
        text.replace("{name: settings}", "{namespace: lab, name: settings}")
        .replace("  name: work", "  namespace: lab\n  name: work")
        .replace("nodeSelector:", "nodeSelector: {zone: a}")
        .replace("    - key: old", "    - {key: team, operator: Exists}\n    - key: old")
    )
    assert moved(text, label="zone=a") == expected


@pytest.mark.parametrize(("group", "kind"), [known for known in WORKLOADS if known[1] != "DaemonSet"])
@pytest.mark.parametrize("write", [yaml.safe_dump, json.dumps])
def test_every_template_of_every_kind_is_sent_there(group, kind, write):
    spec = {"tasks": [REPLICAS]} if "volcano" in group else SPECS.get(kind, JOB)
    items = [
        {"apiVersion": f"{group}/v1".lstrip("/"), "kind": kind} | (JOB if kind == "PodTemplate" else {"spec": spec})
    ]
    if kind == "TrainJob":
        runtime = {"metadata": {"name": "own"}, "spec": {"template": {"spec": JOB_SET}}}
        items.append({"kind": "ClusterTrainingRuntime", **runtime})
    found = yaml.safe_load(moved(write({"kind": "List", "items": items})))["items"]
    assert found[0]["metadata"]["namespace"] == "lab"
    assert [spec["tolerations"] for spec in pod_specs(found)] == [[TOLERATION] for _ in pod_specs(items)]


def test_json_stays_json_with_its_indent():
    assert moved(json.dumps(deployment(1, POD), indent=4)).startswith('{\n    "apiVersion": "apps/v1",\n')


def test_a_change_to_an_anchor_does_not_reach_what_only_shares_it():
    text = "kind: Pod\nmetadata: {name: a}\nspec:\n  nodeSelector: &same {}\n  containers: [{resources: *same}]\n"
    spec = yaml.safe_load(moved(text, label="zone=a"))["spec"]
    assert spec["nodeSelector"] == {"zone": "a"}
    assert spec["containers"] == [{"resources": {}}]


def test_a_pod_that_an_operator_makes_up_cannot_be_given_a_toleration():
    assert moved(json.dumps({"kind": "RayJob", "spec": {"rayClusterSpec": RAY}})) is None


def test_the_command_prints_only_the_file(cli, tmp_path):
    (script := tmp_path / "job.sh").write_text("#!/bin/sh\n#SBATCH --gres=gpu:2 --mem=8G -t 60\ntrain\n")
    done = cli("fit", "-f", script, "--emit", *DEMO)
    assert done.stdout == "#!/bin/sh\n#SBATCH --gres=gpu:2 --mem=8G -t 60\n#SBATCH --partition=a100\ntrain\n"
    assert "It starts now on demo-hpc, in a100." in done.stderr
    assert (
        "never changes what a job asks for" in cli("fit", "-f", script, "--emit", "--gpu", "1", *DEMO, status=2).stderr
    )
    script.write_text("#!/bin/sh\n#SBATCH --gres=gpu:64 --mem=8G\n")
    assert cli("fit", "-f", script, "--emit", *DEMO, status=1).stdout == ""


def test_a_manifest_moves_to_a_local_queue_that_admits_it(tmp_path):
    (report,) = clustertop.collect(saved(tmp_path, recorded_objects("flat")))
    job = queued_job("vision", 2)
    job["metadata"]["labels"][f"{KUEUE}/queue-name"] = "paused"
    assert json.loads(emitted(report, json.dumps(job)))["metadata"]["labels"] == {f"{KUEUE}/queue-name": "main"}


@pytest.mark.parametrize("body", [b"cd caf\xe9", b"exit\n\x1f\x8b\x08\xff", b"sed s/^\xef\xbb\xbf// table.csv"])
def test_a_script_whose_bytes_would_change_is_judged_but_not_printed(body):
    file = job_file_of("job.sh", b"#!/bin/sh\n#SBATCH --mem=1G -p idle\n" + body + b"\n")
    assert clustertop.fit([SLURM], file.request).verdict == "yes"
    with pytest.raises(clustertop.ConfigError, match="would change them"):
        emit([SLURM], file, file.request)


def test_an_option_whose_value_is_on_the_next_line_is_not_torn_apart():
    file = job_file_of("job.sh", b"#!/bin/sh\n#SBATCH -p\n#SBATCH busy\n#SBATCH --mem\n#SBATCH 1G\ntrue\n")
    assert emit([SLURM], file, file.request).text == file.text.replace("true", "#SBATCH --partition=idle\ntrue")
