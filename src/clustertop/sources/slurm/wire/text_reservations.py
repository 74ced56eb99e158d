"""What `scontrol show reservations` and `scontrol show licenses` print."""

import re

from clustertop.parsing.host_lists import how_many
from clustertop.sources.slurm.wire.clock import Clock
from clustertop.sources.slurm.wire.limit_records import Cores, License, Reservation
from clustertop.sources.slurm.wire.text_fields import Fields

_RECORD = re.compile(r"\n(?=\S)")
_NAME = re.compile(r"ReservationName=(.*?) StartTime=")
_CORES = re.compile(r"NodeName=(\S+) CoreIDs=([-,0-9]+)")


def read_reservations(text: str, clock: Clock) -> list[Reservation] | None:
    """Returns `None` if the text holds no such list. Raises ValueError if it is cut off."""
    if "ReservationName=" not in text:
        return [] if "No reservations in the system" in text else None
    return [
        _reservation(record, name, clock) for record in _RECORD.split(text) if (name := _NAME.match(record))
    ] or None


def _reservation(record: str, name: re.Match[str], clock: Clock) -> Reservation:
    fields = Fields(record[name.end(1) :])
    if "State" not in fields:
        raise ValueError(f"the record of the reservation {name[1]} is cut off")
    return Reservation(
        name=name[1],
        start_time=clock.planned(fields.text("StartTime")),
        end_time=clock.planned(fields.text("EndTime")),
        state=fields["State"],
        nodes=fields.text("Nodes"),
        cores=tuple(Cores(node, how_many(ids)) for node, ids in _CORES.findall(record)),
        partition=fields.text("PartitionName"),
        flags=tuple(flag.partition("=")[0] for flag in fields.names("Flags")),
        users=fields.text("Users"),
        groups=fields.text("Groups"),
        accounts=fields.text("Accounts"),
        qos=fields.text("QOS"),
        licenses=fields.text("Licenses"),
    )


def read_licenses(text: str) -> list[License] | None:
    if "LicenseName=" not in text:
        return [] if "No licenses configured" in text else None
    records = (Fields(record) for record in _RECORD.split(text) if record.startswith("LicenseName="))
    return [
        License(name=fields["LicenseName"], total=fields.number("Total"), free=fields.number("Free"))
        for fields in records
    ]
