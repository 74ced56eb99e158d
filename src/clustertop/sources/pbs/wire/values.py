"""Readers of the attribute values that both families write alike."""

from datetime import UTC, datetime


def whole_number(text: str) -> int:
    """Stricter than `int`, which takes signs, underscores and any length."""
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise ValueError(text)
    return int(text)


def moment(text: str) -> datetime | None:
    """From epoch seconds. PBS writes 0 for never."""
    if text.isdecimal() and len(text) < 12 and (seconds := int(text)):
        return datetime.fromtimestamp(seconds, UTC)
    return None


def words(text: str) -> list[str]:
    return [word for word in map(str.strip, text.split(",")) if word]


def state_counts(text: str) -> dict[str, int]:
    """From `Queued:4 Running:2`."""
    pairs = (word.partition(":") for word in text.split())
    return {state: int(count) for state, _, count in pairs if count.isdecimal() and len(count) < 19}
