"""Declares Slurm as a source. Each part is imported when it is first needed."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from clustertop.model.login import Login
from clustertop.sources.address import Address, unused_parts
from clustertop.sources.base import Found, Records, Source
from clustertop.sources.source_type import (
    JobFileFormat,
    RecordFormat,
    SchedulerType,
    record_format,
)

if TYPE_CHECKING:
    from clustertop.policy import Policy
    from clustertop.privacy.names import Names
    from clustertop.privacy.rules import Fields
    from clustertop.sources.diagnosis import Advice
    from clustertop.sources.saved_output import SavedOutput
    from clustertop.sources.slurm import wire

_PUBLIC_WORDS = """
    aftercorr as asap assoc association avail bb billing binding block blocked board boot buffer burst cancel canceled
    channels cleaning cons cr db dead defer del dist dragonfly duration dynamic end enforce events expediting external
    fail failing fed flat force front future gang gres grp imex issued license licenses line linear ll lln lock maint
    mcs mins minutes mpi multiple non norm nvidia operation optional pack part pdoi perfctrs pj planned policy ports
    powered powering preempted prio prolog qos raised rank reboot reconfig reg req requeue requeued res resizing
    responding resume revoked ring root satisfied sched sharing signal signaling singleton socket special stage submit
    suspend switch threads threshold timezone topo torus tree tres undrain unfulfilled update wall within wrong yes zero
    accounts age all any associations backfill basic builtin daily decay deny factor fair flex float hourly inactive
    jobs largest limits magnetic max maximum min minimum multifactor nice nodes normal over overlap override partition
    per priority relative replace required requires reservation reservations run safe share site size slurmdbd small
    spec static time to usage user users wckeys weekday weekend weekly
"""


def _open(address: Address) -> Source:
    from clustertop.sources.slurm.client.opening import open_source

    return open_source(address)


def _advice() -> Advice:
    from clustertop.sources.slurm.advice import ADVICE

    return ADVICE


def _records() -> RecordFormat:
    from clustertop.sources.slurm.convert.snapshot import convert
    from clustertop.sources.slurm.identity import evidence_in
    from clustertop.sources.slurm.wire import Records

    return record_format(Records, convert=convert, anonymizing_rules=_anonymizing_rules, evidence=evidence_in)


def _anonymizing_rules(names: Names, records: wire.Records) -> Fields:
    from clustertop.sources.slurm.anonymize import rules

    return rules(names, records)


def _discover() -> Sequence[Found]:
    from clustertop.sources.slurm.client.opening import discover

    return discover()


def _saved_output() -> SavedOutput:
    from clustertop.sources.slurm.saved import SAVED_OUTPUT

    return SAVED_OUTPUT


def _policies() -> Mapping[str, Policy]:
    from clustertop.sources.slurm.policy.slurm import POLICIES

    return POLICIES


def _job_file() -> JobFileFormat:
    from clustertop.sources.slurm.job_file import DESCRIPTION, read, recognises
    from clustertop.sources.slurm.rewrite import rewrite

    return JobFileFormat(DESCRIPTION, recognises, read, is_batch_script=True, rewrite=rewrite)


def _login(address: Address, records: Records) -> Login | None:
    conf_file = address.options.get("conf_file")
    return Login(environment={"SLURM_CONF": os.path.expanduser(str(conf_file))}) if conf_file else None  # noqa: PTH111


def _unused_login_or_path(address: Address) -> str | None:
    if address.transport == "unix":
        return None  # A socket is named by its path, and takes a login as a host does.
    has_token = address.password or unused_parts.has_secret(address, "token")
    if address.host and unused_parts.http_user(address) and not has_token:
        return "slurmrestd takes a user only with a token; add token_file or token_env, or leave out the user"
    return unused_parts.login_without_host(address) or unused_parts.path_without_host(address)


SLURM = SchedulerType(
    name="slurm",
    schemes=("slurm", "slurm+http", "slurm+https", "slurm+unix", "slurm+ssh"),
    schedulers=("slurm",),
    open=_open,
    address_checks=(
        unused_parts.two_users,
        _unused_login_or_path,
        unused_parts.certificate_without_tls,
    ),
    advice=_advice,
    records=_records,
    discover=_discover,
    saved_output=_saved_output,
    policies=_policies,
    job_file=_job_file,
    login=_login,
    public_words=_PUBLIC_WORDS,
)
