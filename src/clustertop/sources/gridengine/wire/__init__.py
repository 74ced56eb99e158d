"""Grid Engine's records, and the parsers that fill them."""

from clustertop.sources.gridengine.wire.records import Asked, Host, Instance, JobRow, Object, QuotaUse, Records

__all__ = ["Asked", "Host", "Instance", "JobRow", "Object", "QuotaUse", "Records"]
