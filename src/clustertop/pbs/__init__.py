"""A client for Torque and OpenPBS servers, in pure Python. It only reads.

    with pbs.connect() as conn:
        for job in conn.stat_jobs(attributes=["job_state"]):
            print(job.name, job["job_state"])

The names in `__all__` are public; the modules that they come from are not.
"""

from typing import TYPE_CHECKING

from clustertop.pbs.errors import (
    AuthenticationError,
    ConnectionFailedError,
    PbsError,
    PermissionDeniedError,
    ProtocolError,
    TimedOutError,
    UnknownAttributeError,
    UnknownObjectError,
    UnsupportedError,
)
from clustertop.pbs.records import Attribute, Op, Record
from clustertop.pbs.settings import default_server, default_servers
from clustertop.pbs.values import Flavor, parse_duration, parse_exec_host, parse_exec_vnode, parse_size

if TYPE_CHECKING:
    from clustertop.pbs.connection import Connection, connect

__all__ = [
    "Attribute",
    "AuthenticationError",
    "Connection",
    "ConnectionFailedError",
    "Flavor",
    "Op",
    "PbsError",
    "PermissionDeniedError",
    "ProtocolError",
    "Record",
    "TimedOutError",
    "UnknownAttributeError",
    "UnknownObjectError",
    "UnsupportedError",
    "connect",
    "default_server",
    "default_servers",
    "parse_duration",
    "parse_exec_host",
    "parse_exec_vnode",
    "parse_size",
]

if not TYPE_CHECKING:
    # Every clustertop user looks for a default server, and should not pay for sockets and the codec.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'clustertop.pbs' has no attribute {name!r}")
        from clustertop.pbs import connection

        return getattr(connection, name)

    def __dir__() -> list[str]:
        return __all__
