"""The parsers that we wrote. A target may refuse its input with one of our errors; anything else is a finding."""

import io
import json
import tarfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import yaml

from clustertop.analysis.fit.parse import FIELDS, parse_request
from clustertop.answers.catalog import tables
from clustertop.answers.questions import fit, why
from clustertop.config.file import parse_config
from clustertop.config.resolver import Resolver
from clustertop.jointcloud import messages
from clustertop.model import Report
from clustertop.pbs.messages import ReplyDecoder
from clustertop.render.data import as_json
from clustertop.render.text import Look, table_lines
from clustertop.sources.base import Attempt
from clustertop.sources.job_files import request_in
from clustertop.sources.kubernetes import wire as kubernetes
from clustertop.sources.kubernetes.wire.lists import Listing
from clustertop.sources.relays.files import capture, recognise, snapshot
from clustertop.sources.schedulers import format_of
from clustertop.sources.unifyops import wire as unifyops
from clustertop.transport.deadline import Deadline
from clustertop.transport.document import Document
from tests.support import pbs_server as server
from tests.support import saved_samples as samples
from tests.support import unifyops as mock
from tests.support.programs import TESTS

NOW = datetime(2026, 1, 5, tzinfo=UTC)
REQUEST = parse_request({"gpu": "1", "cpu": "2", "time": "1h"})


class Target(NamedTuple):
    run: Callable[[bytes], object]
    seeds: Callable[[], list[bytes]]


def show(found):
    """What was read must also convert, and go through every table and answer."""
    if not isinstance(found, Report):
        converted = format_of(found).convert(found)
        found = Report(cluster="c", source="c", status="ok", attempted_at=NOW, duration_seconds=0, snapshot=converted)
    as_json(found)
    for table in tables().values():
        if rows := table.rows(table.context([found])):
            table_lines(table.columns, rows[:3], Look(wide=True))
    fit([found], REQUEST)
    jobs = found.snapshot.jobs if found.snapshot else None
    if not_running := [job for job in jobs or () if job.state != "running"]:
        why([found], not_running[0].id)


def saved(data):
    attempt, document = Attempt(Deadline(60)), Document.of("saved", data, NOW)
    if capture.recognises(data) or snapshot.recognises(document):
        for cluster in (
            capture.read(data, "saved") if capture.recognises(data) else snapshot.read(document, attempt.deadline)
        ):
            show(cluster.read(attempt))
    else:
        show(recognise.read([document], "saved"))


def pod_page(data):
    listing, records = Listing("Pod"), kubernetes.Records(observed_at=NOW)
    listing.open_page([data], "the page")[1]()
    listing.store(records)
    show(records)


def pbs_reply(data):
    decoder = ReplyDecoder("openpbs" if data.startswith(b"P") else "torque")
    for at in range(0, len(data), 97):
        for record in () if decoder.done else decoder.feed(data[at : at + 97]):
            _ = record.attributes


def unifyops_reply(data):
    try:
        value = json.loads(data.decode())
    except (ValueError, RecursionError):
        return
    unifyops.read_centres(value, "the reply")
    show(unifyops.Records(observed_at=NOW, resources=unifyops.read_resources(value, "the reply")))


def config(data):
    """Opening a source does no I/O, so nothing is contacted."""
    parsed = parse_config(data.decode(errors="replace"), Path("config.toml"))
    Resolver(parsed).entries(list(parsed.clusters) or ["demo:"])


def typed(data):
    pairs = (line.partition(" ") for line in data.decode(errors="surrogateescape").split("\n"))
    parse_request({name: value for name, _, value in pairs if name in FIELDS})


def envelope(data):
    with suppress(messages.UndecodableError):
        request = messages.decode(data)
        _ = request.request_id, request.heartbeat_seconds
        messages.encode_reply(request, None)


def _thinned(value, turn):
    """Keeps a few records of each list, since small inputs run many times faster. Each turn keeps other ones."""
    if isinstance(value, list):
        return [_thinned(item, turn) for item in (value[turn % len(value) :] if value else [])[:2]]
    if not isinstance(value, dict):
        return value
    if len(value) > 5 and all(isinstance(item, dict) for item in value.values()):
        return dict(list(value.items())[turn % len(value) :][:2])
    return {key: _thinned(item, turn) for key, item in value.items()}


def _part(text, turn):
    if text.startswith(("{", "[")):
        return json.dumps(_thinned(json.loads(text, strict=False), turn), indent=0) + "\n"
    if text.startswith(("apiVersion", "format")):
        return yaml.safe_dump(_thinned(yaml.safe_load(text), turn), sort_keys=False)
    if text.startswith("<"):
        head, *jobs = text.split("<Job>")
        return f"{head}<Job>{jobs[turn % (len(jobs) - 1)]}</Data>\n" if jobs else text
    end = "\n\n" if "\n\n" in text else "\n"
    records = text.strip().split(end)
    return end.join(records[2 * turn % len(records) :][:2]) + end


def files(*kinds):
    def seeds():
        found = []
        for kind in kinds:
            for turn in range(12):
                with suppress(ValueError):  # PBS's JSON is not always JSON
                    found.append("".join(_part(text, turn) for text in samples.outputs(kind)).encode())
        return found

    return Target(saved, seeds)


def captures():
    found = []
    seeds = files("kubectl json", "torque text", "openpbs text", "scontrol", "mesos master", "nvidia-smi").seeds()
    for seed in seeds[::5]:
        records, file = recognise.read([Document.of("saved", seed, NOW)], "saved"), io.BytesIO()
        report = Report(cluster="c", source="c", status="ok", attempted_at=NOW, duration_seconds=0)
        capture.write(file, [(report, records)])
        file.seek(0)
        with tarfile.open(fileobj=file) as archive:
            found.append(records.source_name.encode() + b"\n" + archive.extractfile("clusters/1.json").read())
    return found


def captured(data):
    """Reads one member of a capture. The archive is left out, since a fuzzer would only break its checksums."""
    kind, _, member = data.partition(b"\n")
    entry = capture.Listed("c", kind.decode(errors="replace"), "member")
    show(capture._read_member(entry, member, "saved", Attempt(Deadline(60))))


def pbs_replies():
    return [
        server.status_reply(flavor, server.recorded_objects(flavor, "statque"), part=2)
        for flavor in ("torque", "openpbs")
    ]


def texts(*seeds):
    return partial(list, [seed.encode() for seed in seeds])


TARGETS = {
    "kubernetes": files("kubectl json", "kubectl yaml"),
    "protobuf": Target(pod_page, lambda: [(TESTS / "data/kubernetes/pods.pb").read_bytes()]),
    "torque": files("torque text", "torque xml", "torque table"),
    "openpbs": files("openpbs text", "openpbs json"),
    "pbs-wire": Target(pbs_reply, pbs_replies),
    "slurm-text": files("scontrol", "scontrol -o"),
    "slurm-json": files("slurm json"),
    "mesos": files("mesos master", "mesos agent"),
    "unifyops": Target(unifyops_reply, lambda: [json.dumps(mock.usual()).encode()]),
    "nvidia": files("nvidia-smi"),
    "snapshot": files("snapshot json", "snapshot yaml"),
    "capture": Target(captured, captures),
    "job-file": Target(
        lambda data: request_in(Document.of("job", data, NOW)),
        texts(
            "#!/bin/sh\n#SBATCH -N 2 --gres=gpu:a100:2 -t 1-00:00 --mem=4G -C 'a&[b|c]' -w n[1-2] -n 4 -c 2\n",
            "#PBS -l nodes=2:ppn=4:gpus=1+n1,walltime=01:00:00,mem=4gb -q batch\n",
            "#PBS -l select=2:ncpus=4:mem=4gb:ngpus=1+1:host=a -l place=scatter:excl\n",
            "apiVersion: batch/v1\nkind: Job\nspec:\n  parallelism: 2\n"
            "  template:\n    spec:\n      nodeSelector: {a: b}\n"
            "      tolerations: [{key: a, operator: Exists}]\n"
            "      containers:\n      - resources: {limits: {cpu: 500m, memory: 1Gi, nvidia.com/gpu: 1}}\n",
        ),
    ),
    "config": Target(
        config,
        texts(
            *(
                f'timeout = "2m"\n[resources]\n"a/b" = "npu/x1"\n[clusters.a]\nurl = "{url}"\njointcloud_id = 7\n'
                for url in (
                    "mesos+https://me:pw@localhost:5050,[::1]:1/x?token_file=~/t",
                    "slurm+ssh://me@localhost:22?ssh_config_file=~/c",
                    "slurm+unix:///run/a?timeout=1h30m",
                    "pbs://localhost:15001?auth_socket=~/s",
                    "unifyops+http://localhost?token_env=T",
                    "clustertop+http://localhost:1",
                    "demo:?nodes=5&at=2026-01-05T10:00:00Z",
                    "~/saved",
                )
            )
        ),
    ),
    "typed": Target(
        typed,
        texts(
            "gpu a100:4\ncpu 0.5\nmem 256GiB\ntime 1-08:00:00\nnodes 2",
            "resource x=2\nlabel a in (1,2),!b\ntolerate a=b:c",
        ),
    ),
    "jointcloud": Target(envelope, lambda: [messages.encode_request("1", "GetOneResourceData", {"id": 7}, 3000)]),
}
