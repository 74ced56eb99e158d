"""The options that any cluster can have, whatever its source."""

from clustertop.sources.base import Options


class SharedOptions(Options, frozen=True):
    """Holds the settings for the parts of clustertop that are not the cluster's source."""

    jointcloud_id: int | None = None
    prometheus: str | None = None
    prometheus_selector: str | None = None
    prometheus_token_file: str | None = None
    prometheus_token_env: str | None = None
    prometheus_ca_file: str | None = None
    prometheus_tenant: str | None = None
    prometheus_indexes_match: bool | None = None


SHARED_OPTIONS = ("url", "timeout", "resources", *SharedOptions.__struct_fields__)
"""The resolver takes these out before a source sees the rest."""
