"""Declares Slurm as a source."""

import os

from clustertop.model.login import Login
from clustertop.sources.address import Address, unused_parts
from clustertop.sources.base import Records
from clustertop.sources.folder import Folder
from clustertop.sources.source_type import JobFileFormat, SchedulerType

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


FOLDER = Folder(__name__)

SOURCE_TYPE = SchedulerType(
    name="slurm",
    schemes=("slurm", "slurm+http", "slurm+https", "slurm+unix", "slurm+ssh"),
    schedulers=("slurm",),
    open=FOLDER.function("client.opening:open_source"),
    address_checks=(
        unused_parts.two_users,
        _unused_login_or_path,
        unused_parts.certificate_without_tls,
    ),
    advice=FOLDER.value("advice:ADVICE"),
    records=FOLDER.records(
        "wire:Records", convert="convert.snapshot:convert", rules="anonymize:rules", evidence="identity:evidence_in"
    ),
    discover=FOLDER.function("client.opening:discover"),
    saved_output=FOLDER.value("saved:SAVED_OUTPUT"),
    policies=FOLDER.value("policy.slurm:POLICIES"),
    job_file=_job_file,
    login=_login,
    public_words=_PUBLIC_WORDS,
)
