"""What a JWT says of itself."""

import base64
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from clustertop.model import Viewer
from clustertop.model.units import now


def user_of(token: str) -> str | None:
    claims = _claims(token)
    return name if isinstance(name := claims.get("sun") or claims.get("username"), str) else None


def has_expired(token: str) -> bool:
    return isinstance(expiry := _claims(token).get("exp"), int | float) and expiry < now().timestamp()


def _claims(token: str) -> Mapping[str, Any]:
    """Reads the claims unverified. They only tell us whose token it is, and why the server may refuse it."""
    with suppress(msgspec.DecodeError, ValueError, IndexError, RecursionError):
        if isinstance(claims := msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "==")), dict):
            return claims
    return {}


def holder(viewer: Viewer) -> Viewer:
    """Slurm's commands prefer a token to munge, so Slurm takes us for the user whom the token names."""
    named = user_of(os.environ.get("SLURM_JWT", ""))
    return Viewer(user=named) if named and named != viewer.user else viewer
