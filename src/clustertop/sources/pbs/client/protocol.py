"""What we ask a server over its own protocol."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from clustertop import pbs
from clustertop.model import ConfigError, ErrorCode, SourceError, Viewer
from clustertop.model.errors import Fix
from clustertop.model.units import now
from clustertop.pbs.connection import stat_as
from clustertop.pbs.errors import NotVouchedError
from clustertop.pbs.messages import Request
from clustertop.sources.base import Attempt
from clustertop.sources.pbs import wire
from clustertop.sources.pbs.client.raw import NoSuchObjectError, Query
from clustertop.sources.pbs.wire.attributes import VNODE, Bearing
from clustertop.text import one_line
from clustertop.transport.deadline import Deadline

T = TypeVar("T")
Forms = Sequence[Sequence[str]]

_JOB = (
    *("Job_Name", "Job_Owner", "Account_Name", "job_state", "queue", "Priority", "Hold_Types", "depend", "comment"),
    *("ctime", "etime", "Execution_Time", "Resource_List", "resources_used"),
)
_TORQUE_JOB = *_JOB, "exec_host", "exec_gpus", "start_time", "start_count", "comp_time", "exit_status"
_OPENPBS_JOB = (
    *_JOB,
    *(
        "exec_vnode",
        "stime",
        "run_count",
        "estimated",
        "Exit_status",
        "array_indices_submitted",
        "array_indices_remaining",
    ),
)
_VNODE = [name for name, bearing in VNODE.items() if bearing is Bearing.READ]
# A server refuses a name that it does not know, so each list has further forms without the newest attributes.
_JOB_ATTRIBUTES: dict[str, Forms] = {
    "torque": [(*_TORQUE_JOB, "node_exclusive", "request_version"), (*_TORQUE_JOB, "node_exclusive"), _TORQUE_JOB],
    "openpbs": [(*_OPENPBS_JOB, "max_run_subjobs", "obittime"), (*_OPENPBS_JOB, "max_run_subjobs"), _OPENPBS_JOB],
}
# Torque builds `status` and `properties` specially, and we have recordings only of its answer to a request for all.
_NODE_ATTRIBUTES: dict[str, Forms] = {
    "torque": [()],
    "openpbs": [_VNODE, [name for name in _VNODE if name not in ("partition", "last_state_change_time")]],
}

_CODES: tuple[tuple[type[pbs.PbsError], ErrorCode], ...] = (
    (pbs.TimedOutError, "timeout"),
    (pbs.ProtocolError, "bad_reply"),
    (pbs.ConnectionFailedError, "unreachable"),
    (pbs.AuthenticationError, "unauthorized"),
    (pbs.PermissionDeniedError, "forbidden"),
    (pbs.UnknownObjectError, "not_found"),
)
_FIXES: dict[ErrorCode, Fix] = {
    "unreachable": Fix(
        "the server usually listens on port 15001, often only for the cluster's own hosts; "
        "from elsewhere, use pbs+ssh://LOGIN_NODE"
    ),
    "unauthorized": Fix(
        "Torque needs trqauthd running on this host, and OpenPBS a setuid pbs_iff; or use pbs+ssh://LOGIN_NODE"
    ),
    "forbidden": Fix("ask whether the server's acl_hosts or acl_users leave you out, or use pbs+ssh://LOGIN_NODE"),
}


def read(connection: pbs.Connection, attempt: Attempt, viewer: Viewer) -> wire.Records:
    """Raises unless the server and either its nodes or its jobs could be read."""
    flavor, observed_at = connection.flavor, now()
    failures: dict[str, pbs.PbsError] = {}

    def ask(kind: Request, make: Callable[[pbs.Record], T], forms: Forms, extend: str = "") -> list[T]:
        connection.timeout = attempt.deadline.left
        try:
            return stat_as(connection, make, kind, None, forms[0], extend)
        except pbs.UnknownAttributeError:
            if len(forms) == 1:
                raise
            return ask(kind, make, forms[1:], extend)

    def part(kind: Request, make: Callable[[pbs.Record], T], forms: Forms, extend: str = "") -> list[T] | None:
        attempt.progress(kind.name.lower())
        try:
            return ask(kind, make, forms, extend)
        except pbs.PbsError as error:
            if connection.closed and kind not in (Request.JOBS, Request.RESERVATIONS):
                raise
            failures[kind.name.lower()] = error
            return None

    if not (servers := ask(Request.SERVER, wire.settings_of, [()])):
        raise pbs.ProtocolError(f"{connection.server_name} did not describe itself", advice="check the host and port")
    history = attempt.finished_jobs and servers[0].is_set("job_history_enable")
    queues = part(Request.QUEUES, wire.settings_of, [()])
    nodes = part(Request.NODES, wire.node_of, _NODE_ATTRIBUTES[flavor])
    extend = _openpbs_extension(finished=history) if flavor == "openpbs" else ""
    owners = _owner_attributes([servers[0], *(queues or ())])
    jobs = part(Request.JOBS, wire.job_of, [(*form, *owners) for form in _JOB_ATTRIBUTES[flavor]], extend)
    reservations = None
    if any(node.resv for node in nodes or ()) and not connection.closed:
        reservations = part(Request.RESERVATIONS, wire.reservation_of, [()])
    if nodes is None and jobs is None:
        raise failures["nodes"]
    return wire.Records(
        observed_at=observed_at,
        notices=[
            wire.not_listed(kind, as_source_error(error, attempt.deadline), attempt) for kind, error in failures.items()
        ],
        flavor=flavor,
        viewer=viewer,
        live=True,
        server=servers[0],
        queues=queues,
        nodes=nodes,
        jobs=jobs,
        reservations=reservations,
    )


def _owner_attributes(settings: Sequence[wire.Settings]) -> list[str]:
    """Every job has a group and a project, so they are asked for only where a limit counts by them."""
    rules = [(key, value) for owner in settings for key, value in owner.attributes.items()]
    by_group = any(key.startswith("max_group") or "[g:" in value for key, value in rules)
    names = ["egroup", "group_list"] if by_group else []
    return [*names, "project"] if any("[p:" in value for _, value in rules) else names


def _openpbs_extension(*, finished: bool) -> str:
    """OpenPBS lists an array's subjobs only with `t`, and finished jobs only with `x`."""
    return "xt" if finished else "t"


def raw(connection: pbs.Connection, query: Query) -> list[pbs.Record]:
    try:
        return _stat(connection, query)
    except pbs.UnknownAttributeError as error:
        raise ConfigError(str(error)) from None
    except (pbs.UnknownObjectError, pbs.PermissionDeniedError) as error:
        if query.name or isinstance(error, pbs.UnknownObjectError):  # another user's job is hidden, not down
            raise NoSuchObjectError("not_found", error.what, error.advice) from None
        raise


def _stat(connection: pbs.Connection, query: Query) -> list[pbs.Record]:
    name, attributes = query.name, query.attributes
    if query.kind == "server":
        return [connection.stat_server(attributes=attributes)]
    if query.kind == "queues":
        return connection.stat_queues(name, attributes=attributes)
    if query.kind == "nodes":
        return connection.stat_nodes(name, attributes=attributes)
    if query.kind == "reservations":
        if connection.flavor == "torque":
            raise pbs.UnknownObjectError("Torque keeps no reservations", advice="ask its scheduler, with showres")
        return connection.stat_reservations(name, attributes=attributes)
    if connection.flavor == "openpbs":
        history = query.finished and connection.stat_server().get("job_history_enable") == "True"
        return connection.stat_jobs(name, attributes=attributes, extend=_openpbs_extension(finished=history))
    if name and name[0].isdigit() and "." not in name:  # as qstat does, since Torque knows only full ids
        name = f"{name}.{connection.stat_server(attributes=['pbs_version']).name}"
    return connection.stat_jobs(name, attributes=attributes)


def as_source_error(error: pbs.PbsError, deadline: Deadline) -> SourceError:
    if isinstance(error, pbs.TimedOutError):  # its own text has only what was left of the time
        return deadline.error(error.waited_for)
    code: ErrorCode = next((code for kind, code in _CODES if isinstance(error, kind)), "refused")
    from_helper = isinstance(error, NotVouchedError)
    return SourceError(
        code,
        error.what,
        error.advice,
        reached=error.code is not None and not from_helper,
        fix=_FIXES.get(code),
        output=one_line(error.text) if from_helper and error.text else None,
    )
