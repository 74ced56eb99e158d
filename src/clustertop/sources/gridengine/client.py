"""Runs Grid Engine's commands, here or over SSH."""

import time
from collections.abc import Callable, Mapping
from datetime import UTC
from functools import partial

from clustertop.model import ConfigError, Gap
from clustertop.model.units import now
from clustertop.sources.accounting import RunReader
from clustertop.sources.address import Address
from clustertop.sources.base import Attempt, Options, SingleSource, Source
from clustertop.sources.gridengine import wire
from clustertop.sources.gridengine.commands import ENVIRONMENT, command, output_of
from clustertop.sources.gridengine.options import read_options, requests_in
from clustertop.sources.gridengine.values import joined
from clustertop.sources.gridengine.wire import gathering, text_output, xml_output
from clustertop.transport.encoding import decode_text
from clustertop.transport.process import Finished
from clustertop.transport.runner import ANY_FAILURE, Batch, LocalRunner, Runner

KEEP_SECONDS = 60
"""For how long whatever keeps reading uses the configuration again."""
# An empty list is an error to qconf. One call shows every object, however many there are.
_CONFIGURATION = """
show() {
  names=$(qconf "$1" 2>&1) || case $names in no\\ *defined*) return 0 ;; *) echo "$names" >&2; exit 1 ;; esac
  set -f; set -- $(printf '%s\\n' "$names" | sed "s/^/$2 /"); [ $# = 0 ] || qconf "$@" || exit
}
qconf -sc -sconf -ssconf -se global || exit
show -sel -se; show -sql -sq; show -spl -sp; show -sul -su; show -shgrpl -shgrp; show -srqsl -srqs
if qconf -sprjl >/dev/null 2>&1; then show -sprjl -sprj; show -suserl -suser; fi
"""
_RESERVATIONS = """
listed=$(qrstat -u '*' -xml) || exit
ids=$(printf '%s\\n' "$listed" | sed -n 's|.*<id>\\([0-9]*\\)</id>.*|\\1|p' | paste -s -d , -)
if [ "$ids" ]; then qrstat -xml -ar "$ids"; else printf '%s\\n' "$listed"; fi
"""
_STATE = {
    "hosts": ("qhost", "qhost -F -q -xml"),
    "jobs": ("qstat", "qstat -f -r -s a -u '*' -xml"),
    "projects": ("qstat", "qstat -ext -s a -u '*' -xml"),
    "later": ("qstat", "qstat -s ha -u '*' -xml"),
    "waits": ("qstat", "qstat -j"),
    "quota_use": ("qquota", "qquota -u '*' -xml"),
    "reservations": ("qrstat", _RESERVATIONS),
}
_SETTINGS = {
    "objects": ("qconf", _CONFIGURATION),
    "defaults": ("cat", 'cat "${SGE_ROOT:-/var/lib/gridengine}/${SGE_CELL:-default}/common/sge_request" || true'),
    "own_defaults": ("cat", 'cat "$HOME/.sge_request" || true'),
    "version": ("qstat", "qstat -help 2>&1 | sed -n 1p"),
}


def open_source(address: Address) -> Source:
    if address.transport == "ssh":
        from clustertop.sources.address.ssh_options import SshOptions, ssh_runner

        return CommandSource(ssh_runner(address, address.read_options(SshOptions)))
    if address.host or address.target or address.path:
        raise ConfigError(
            "gridengine: runs qhost on this host and takes no name; for another, use gridengine+ssh://HOST"
        )
    address.read_options(Options)
    return CommandSource(LocalRunner())


class CommandSource(SingleSource):
    def __init__(self, runner: Runner) -> None:
        self.name = runner.host or "gridengine"
        self._runner = runner
        self._kept: tuple[float, list[wire.Object], str | None] | None = None

    def accounting(self) -> RunReader:
        from clustertop.sources.gridengine.accounting import Accounting

        return Accounting(self._runner)

    def read(self, attempt: Attempt) -> wire.Records:
        kept = self._kept if self._kept and time.monotonic() < self._kept[0] else None
        scripts = _STATE if kept else _STATE | _SETTINGS
        records = wire.Records(observed_at=now(), login=self._runner.login_command)
        batch = Batch([command(*script) for script in scripts.values()], env=ENVIRONMENT, give_up_on=ANY_FAILURE)
        reply = self._runner.run(batch, attempt.deadline)
        results = dict(zip(scripts, reply.results, strict=True))
        records.viewer = reply.viewer
        with output_of(results["hosts"]) as text:
            gathering.add_hosts(text, records)
            records.instances = records.instances or []

        at_the_cost_of = partial(attempt.at_the_cost_of, notices=records.notices)
        with at_the_cost_of(Gap.JOBS_MISSING, "the jobs could not be listed"), output_of(results["jobs"]) as text:
            gathering.add_jobs(xml_output.read_jobs(text, UTC), records)
        with at_the_cost_of("details_unavailable", "the jobs' projects and reasons could not be read"):
            with output_of(results["projects"]) as text:
                records.projects, records.masters = xml_output.read_projects(text)
            with output_of(results["later"]) as text:
                records.waits = dict.fromkeys(xml_output.read_numbers(text), "start_time")
            if not (done := results["waits"]()).status:  # It fails where the scheduler records no reasons.
                records.waits = text_output.read_waits(decode_text(done.stdout)) | records.waits
        with (
            at_the_cost_of("details_unavailable", "the use of quotas could not be read"),
            output_of(results["quota_use"]) as text,
        ):
            records.quota_use = xml_output.read_quota_use(text)
        with (
            at_the_cost_of("reservations_unavailable", "the reservations could not be read"),
            output_of(results["reservations"]) as text,
        ):
            records.reservations = xml_output.read_reservations(text, UTC)
        with at_the_cost_of("limits_unavailable", "the configuration could not be read"):
            self._kept = kept = kept or (time.monotonic() + KEEP_SECONDS, *_settings(results, reply.viewer.user))
            records.objects, records.version, records.has_quotas = kept[1], kept[2], True
        return records


def _settings(results: Mapping[str, Callable[[], Finished]], user: str | None) -> tuple[list[wire.Object], str | None]:
    with output_of(results["objects"]) as text:
        objects = text_output.read_objects(text)
        if not any(found.kind == "complex" for found in objects):
            raise ValueError("it lists no complexes")
    of_cell, own = (_default_options(results[name]) for name in ("defaults", "own_defaults"))
    objects.append(_defaults("default", of_cell))
    if user and own:
        objects.append(_defaults(user, own if "-clear" in own else of_cell | own))
    flags = ["has_all_objects", "has_jsv"] if "-jsv" in of_cell | own else ["has_all_objects"]
    objects.append(wire.Object("cluster", "global", dict.fromkeys(flags, "true")))
    with output_of(results["version"]) as text:
        return objects, next((word for word in text.split() if word[0].isdigit()), None)


def _default_options(result: Callable[[], Finished]) -> dict[str, str]:
    with output_of(result) as text:
        try:
            return {option.name: option.value for option in read_options(enumerate(text.splitlines(), 1))}
        except ConfigError as error:
            raise ValueError(f"in sge_request, {error}") from None


def _defaults(whose: str, options: Mapping[str, str]) -> wire.Object:
    defaults = {"resources": joined(requests_in(options).items()), "queues": options.get("-q")}
    defaults |= {"project": options.get("-P"), "pe": options.get("-pe")}
    return wire.Object("request", whose, {name: value for name, value in defaults.items() if value})
