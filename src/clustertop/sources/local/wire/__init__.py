"""The native records of a plain machine, and the parsers that fill them."""

from clustertop.sources.local.wire.records import (
    Failure,
    Gauge,
    Gpu,
    Host,
    MakerName,
    MigDevice,
    Native,
    Process,
    Records,
)

__all__ = ["Failure", "Gauge", "Gpu", "Host", "MakerName", "MigDevice", "Native", "Process", "Records"]
