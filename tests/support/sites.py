"""A small site of each source. SECRET is planted where no capture may look, and NAME in all that names something."""

import json
import re
from contextlib import contextmanager

from tests.support import kube_objects as kube
from tests.support import nvidia as driver
from tests.support import slurm_output as scontrol
from tests.support import unifyops as mock
from tests.support.http import Reply, http_server
from tests.support.kubernetes import MockApi, serving, status_reply
from tests.support.mesos import Mesos, agent, master_state, task
from tests.support.pbs_server import JOBS, NODES, QUEUES, SERVER, FakeServer, site
from tests.support.saved_samples import own_samples
from tests.support.slurm_output import DATA as SLURM

SECRET, NAME = "hunter2", "zebra"
ADDRESS, UUID = "192.0.2.77", "GPU-5f0c9a1e-0000-4000-8000-123456789012"
PRIVATE = NAME, ADDRESS, "123456789012"


@contextmanager
def kubernetes(folder, pbs_home):
    notes = {"kubectl.kubernetes.io/last-applied-configuration": SECRET}
    labels = {"nvidia.com/gpu.product": "NVIDIA-L4", "zebra.example/rack": "zebra-7", "kubernetes.io/hostname": NAME}
    big = kube.node("zebra-1.zebra.example", {"nvidia.com/gpu": "4"}, labels=labels, annotations=notes)
    big["status"]["addresses"] = [{"type": "InternalIP", "address": ADDRESS}]
    big["spec"]["providerID"] = SECRET
    shared = kube.node(
        "zebra-2",
        {"nvidia.com/gpu": "10"},
        labels={"node-role.kubernetes.io/zebra": ""},
        annotations={"hami.io/node-nvidia-register": f"{UUID},10,16000,100,NVIDIA-Tesla T4,0,true:"},
        taints=[kube.taint("zebra.example/team", NAME), kube.taint("nvidia.com/gpu")],
    )
    sick = kube.node("zebra-3", ready="False")
    sick["status"]["conditions"][0] |= {"reason": "ZebraFault", "message": "ask zebra"}
    leaky = {"env": [{"name": "KEY", "value": SECRET}], "command": [SECRET], "args": [SECRET], "image": SECRET}
    family = {
        "labels": {"pod-template-hash": "5zebra", "app": NAME},
        "annotations": notes,
        "ownerReferences": [{"kind": "ReplicaSet", "name": "zebra-web-5zebra"}],
    }
    share = {"annotations": {"hami.io/vgpu-devices-allocated": f"{UUID},NVIDIA,4000,25:;"}}
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no volume zebra"}
    objects = [
        *(big, shared, sick, kube.node("zebra-4")),
        kube.pod(
            "zebra-web-1",
            "zebra-1.zebra.example",
            namespace=NAME,
            metadata=family,
            containers=[kube.container({"cpu": "2", "nvidia.com/gpu": "1"}, name=NAME, **leaky)],
        ),
        kube.pod("zebra-share", "zebra-2", {"nvidia.com/gpu": "1"}, namespace=NAME, metadata=share),
        kube.pod("zebra-dra", "zebra-4", {"cpu": "1"}),
        kube.pod(
            "zebra-waits",
            None,
            {"cpu": "64"},
            nodeSelector={"zebra.example/rack": "zebra-7"},
            tolerations=[{"key": "zebra.example/team", "value": NAME}],
            status={"conditions": [refused]},
        ),
        kube.quota(NAME, {"requests.cpu": "10", "zebra.storageclass.storage.k8s.io/requests.storage": "1Gi"}, {}, NAME),
        kube.resource_slice("zebra-4", [kube.device("zebra-card", uuid=UUID, serial=NAME)]),
        kube.claim(NAME, on="zebra-4", devices=["zebra-card"], pods=["zebra-dra"]),
    ]

    def forbid_namespaces(request):
        return request.path == "/api/v1/namespaces" and status_reply(403, 'User "zebra" cannot list')

    with serving(folder, MockApi(objects, interfere=forbid_namespaces), user={"token": SECRET}, namespace=NAME) as at:
        yield at


_PBS_JOB = {
    "Job_Name": "zebra run",
    "Job_Owner": "zebra@login.zebra.example",
    "Account_Name": NAME,
    "queue": NAME,
    "Variable_List": f"KEY={SECRET}",
    "submit_args": SECRET,
    "Submit_arguments": SECRET,
    "Output_Path": f"head:/home/{SECRET}",
}
_PBS_QUEUE = {
    "queue_type": "Execution",
    "enabled": "True",
    "started": "True",
    "acl_user_enable": "True",
    "acl_users": "zebra@*.zebra.example,-zebra2",
    "acl_groups": NAME,
    "acl_hosts": f"zebra9,{ADDRESS}",
    "resources_max.walltime": "08:00:00",
    "comment": SECRET,
}


@contextmanager
def _pbs(flavor, pbs_home, version, queue, nodes, jobs):
    server = {"pbs_version": version, "default_queue": NAME, "query_other_jobs": "True", "managers": SECRET}
    objects = {
        SERVER: {"head.zebra.example": server},
        QUEUES: {NAME: _PBS_QUEUE | queue},
        NODES: nodes,
        JOBS: {name: _PBS_JOB | job for name, job in jobs.items()},
    }
    listed = {kind: [(name, [*pairs.items()]) for name, pairs in by_name.items()] for kind, by_name in objects.items()}
    with site(FakeServer(flavor, listed).talk, pbs_home) as made:
        yield made.address


def torque(folder, pbs_home):
    node = {
        "state": "free",
        "np": "8",
        "gpus": "2",
        "properties": "zebrafast",
        "note": "ask zebra",
        "jobs": "0-3/1.head.zebra.example",
        "status": f"opsys=linux,uname=Linux {SECRET},physmem=16gb,message=zebra is full",
    }
    running = {
        "job_state": "R",
        "Resource_List.nodes": "zebra1:ppn=4:gpus=1:zebrafast",
        "exec_host": "zebra1/0-3",
        "exec_gpus": "zebra1.zebra.example-gpu/1",
    }
    held = {"job_state": "H", "Hold_Types": "s", "depend": "afterok:1.head.zebra.example@head.zebra.example"}
    jobs = {"1.head.zebra.example": running, "2.head.zebra.example": held}
    queue = {"resources_default.neednodes": "zebrafast"}
    return _pbs("torque", pbs_home, "6.1.2", queue, {"zebra1.zebra.example": node}, jobs)


def openpbs(folder, pbs_home):
    vnode = {
        "Mom": "zebra1.zebra.example",
        "state": "free",
        "comment": "ask zebra",
        "jobs": "1.zebra/0, 1.zebra/1",
        "resources_available.host": "zebra1",
        "resources_available.ncpus": "16",
        "resources_available.ngpus": "4",
        "resources_available.zebralist": "zebra,zebra2",
        "resources_assigned.ncpus": "2",
        "resources_assigned.ngpus": "1",
    }
    running = {
        "job_state": "R",
        "Resource_List.select": "1:ncpus=2:ngpus=1:host=zebra1:zebralist=zebra",
        "Resource_List.place": "scatter:group=zebralist",
        "exec_vnode": "(zebra1[0]:ncpus=2:ngpus=1)",
    }
    waiting = {"job_state": "Q", "Resource_List.select": "2:ncpus=16", "comment": "Not Running: zebra is at its limit"}
    queue = {"max_run_res.ncpus": "[u:zebra=4],[o:PBS_ALL=12]", "default_chunk.zebralist": NAME}
    return _pbs(
        "openpbs", pbs_home, "23.06.06.zebra", queue, {"zebra1[0]": vnode}, {"1.zebra": running, "2.zebra": waiting}
    )


@contextmanager
def slurm(folder, pbs_home):
    busy = {"State": "MIXED", "CPUAlloc": 4, "AllocMem": 1024, "Gres": "gpu:a100:4", "GresUsed": "gpu:a100:1(IDX:2)"}
    mine = {"JobName": "zebra run", "User": NAME, "Command": SECRET, "Comment": SECRET}
    texts = [
        scontrol.node("zebra01", Features="zebrafast", Owner="zebra(1001)", last=[f"Comment={SECRET}"], **busy),
        scontrol.node("zebra02", State="IDLE+DRAIN", last=["Reason=ask zebra [zebra@2026-01-05T05:00:00]"]),
        scontrol.job(
            1,
            NodeList="zebra01",
            NumCPUs=4,
            TRES="cpu=4,mem=1G,node=1,license/zebra=1,gres/gpu=1",
            shares=["Nodes=zebra01 CPU_IDs=0-3 Mem=1024 GRES=gpu:a100:1(IDX:2)"],
            Reservation=NAME,
            **mine,
        ),
        scontrol.job(
            2,
            Reason="ReqNodeNotAvail,_UnavailableNodes:zebra02",
            ReqNodeList="zebra[01-02]",
            NumNodes=2,
            NumCPUs=2,
            Features="zebrafast*1&zebra",
            **mine,
        ),
    ]
    (saved := folder / "zebra-site").mkdir()
    for name, parts in ("nodes", texts[:2]), ("jobs", texts[2:]):
        text = "".join(parts).replace("=main", f"={NAME}").replace("Account=(null)", f"Account={NAME}")
        (saved / name).write_text(text.replace("NodeAddr=zebra01", f"NodeAddr={ADDRESS}"))
    partition = (SLURM / "24.11/scontrol-partitions-o.txt").read_text().splitlines()[0]
    (saved / "partitions").write_text(re.sub(r"(PartitionName|Allow\w+)=\S+", r"\1=zebra", partition) + "\n")
    (saved / "zebra's notes").write_text(SECRET)
    yield saved


@contextmanager
def mesos(folder, pbs_home):
    used = {"cpus": 1, "mem": 64}
    machine = agent("zebra1", used_resources=used, attributes={"zebra_rack": NAME, "asset": 123456789012})
    machine |= {"pid": f"slave(1)@{ADDRESS}:5051", "reserved_resources": {"zebra/web": {"cpus": 2}}}
    machine["resources"]["dongles"] = "{zebra, zebra2}"
    labels = [{"key": "zebra_team", "value": NAME}, {"key": "DB_PASSWORD", "value": SECRET}]
    job = task("zebra.1", "zebra1", labels=labels, container={"docker": {"image": SECRET}})
    executors = [{"name": f"sh -c {SECRET}", "command": {"value": SECRET}}]
    state = master_state([machine], [job], id="zebra-F", name=NAME, user=NAME, role="zebra/web", executors=executors)
    state["flags"] = {"zk": f"zk://me:{SECRET}@zk/mesos"}
    with Mesos(state=state, roles={"roles": [{"name": "zebra/web"}]}).serving() as master:
        yield f"mesos+http://zebra:{SECRET}@{master.address}"


@contextmanager
def unifyops(folder, pbs_home):
    (folder / "token").write_text(SECRET)
    with mock.unifyops() as ops:
        ops.listed = [{"id": 1, "name": "zebra centre", "password": SECRET}]
        ops.replies |= {"getIndicatorData": mock.refusal(), "getMLUData": mock.refusal(f"zebra may not, {SECRET}")}
        yield f"{ops.address}?token_file={folder}/token"


@contextmanager
def local(folder, pbs_home):
    busy = driver.Card(
        driver.process(4242, f"/home/zebra/zebra-train --token {SECRET}"), more=driver.tags(serial=SECRET)
    )
    (folder / "zebra.xml").write_text(driver.log(busy, driver.Card(), machine=UUID))
    yield folder / "zebra.xml"


def relayed(snapshot):
    """What `clustertop snapshot` printed of a site, with a cluster that is down."""
    document = json.loads(snapshot)
    down = {
        "cluster": "zebra-down",
        "source": "slurm+ssh://zebra@zebra.example",
        "via": ["hub.zebra.example#zebra"],
        "native_id": NAME,
        "status": "down",
        "error": f"zebra.example ({ADDRESS}) refused the user zebra",
        "error_code": "unauthorized",
        "attempted_at": "2026-01-05T10:00:00Z",
        "unforeseen": SECRET,
    }
    return document | {"reports": [*document["reports"], down]}


@contextmanager
def hub(document):
    with http_server(lambda request: Reply(document)) as host:
        yield f"clustertop+http://:{SECRET}@{host}/zebra"


SITES = {site.__name__: site for site in (kubernetes, torque, openpbs, slurm, mesos, unifyops, local)}
SITES |= {name: samples.site for name, samples in own_samples().items()}
