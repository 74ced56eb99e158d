"""Declares Mesos as a source."""

from clustertop.sources.address import Address, unused_parts
from clustertop.sources.folder import Folder
from clustertop.sources.source_type import SchedulerType

_PUBLIC_WORDS = """
    agent agents allocation capacity deactivated dropped executor gone guarantee killing recovered recovering
    slave staging starting unregistered
"""


def _unused_login(address: Address) -> str | None:
    has_key = unused_parts.has_secret(address, "private_key")
    has_password = address.password or unused_parts.has_secret(address, "password")
    if address.host and unused_parts.http_user(address) and not (has_password or has_key):
        return "Mesos takes a user only with a password; add password_file or password_env, or leave out the user"
    if address.options.get("login_url") and not has_key:
        return "login_url is for a service account; add private_key_file, or leave it out"
    return None


FOLDER = Folder(__name__)

SOURCE_TYPE = SchedulerType(
    name="mesos",
    schemes=("mesos+http", "mesos+https"),
    schedulers=("mesos",),
    open=FOLDER.function("client.source:open_source"),
    # A login needs no host, which MESOS_MASTER can give. Plain HTTP can redirect to a leader that needs certificates.
    address_checks=(
        unused_parts.path_without_host,
        unused_parts.two_users,
        unused_parts.login_that_is_not_sent,
        _unused_login,
    ),
    advice=FOLDER.value("advice:ADVICE"),
    records=FOLDER.records(
        "wire:Records", convert="convert.snapshot:convert", rules="anonymize:rules", evidence="identity:evidence_in"
    ),
    discover=FOLDER.function("client.discovery:discover"),
    saved_output=FOLDER.value("saved:SAVED_OUTPUT"),
    policies=FOLDER.value("policy:POLICIES"),
    public_words=_PUBLIC_WORDS,
)
