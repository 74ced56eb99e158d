"""Who Slurm takes us for: the user that a token names, else the user of this process."""

import base64
import grp
import os
import pwd
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from clustertop.model.units import now


def local_identity() -> tuple[str | None, tuple[str, ...] | None]:
    """This process's user and groups, which is who munge or a Unix socket says that we are."""
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return None, None
    groups = []
    for number in dict.fromkeys([os.getgid(), *os.getgroups()]):
        with suppress(KeyError):
            groups.append(grp.getgrgid(number).gr_name)
    return user, tuple(groups)


def user_of(token: str) -> str | None:
    claims = _claims(token)
    return name if isinstance(name := claims.get("sun") or claims.get("username"), str) else None


def has_expired(token: str) -> bool:
    return isinstance(expiry := _claims(token).get("exp"), int | float) and expiry < now().timestamp()


def _claims(token: str) -> Mapping[str, Any]:
    """Not verified, which is the server's job. They tell us whose token it is, and why it may be refused."""
    with suppress(msgspec.DecodeError, ValueError, IndexError, RecursionError):
        if isinstance(claims := msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "==")), dict):
            return claims
    return {}
