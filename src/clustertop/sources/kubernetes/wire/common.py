"""What all kinds of object are made of.

Credentials are removed in `__post_init__`, which msgspec runs for JSON, protobuf and captures alike.
"""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Struct

from clustertop.privacy.credentials import (
    safe_value,
)

PROTOBUF_TYPE = "application/vnd.kubernetes.protobuf"
PROTOBUF_MARK = b"k8s\0"

Quantity = str | Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | float
ResourceList = dict[str, Quantity]
Time = Annotated[datetime, msgspec.Meta(tz=True)]


class Native(Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class Meta(Native):
    name: str
    namespace: str = ""


class Identifiers(Native):
    """The metadata by which a watch keeps track of an object. It is in no capture."""

    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class Condition(Native):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""


class Taint(Native):
    key: str
    value: str = ""
    effect: str = ""
    time_added: Time | None = None

    def __post_init__(self) -> None:
        self.value = safe_value(self.key, self.value)
