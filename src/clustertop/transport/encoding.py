"""Turns the bytes of a user's file into text. It is UTF-8 unless a byte order mark says that it is UTF-16."""

from clustertop.model import SourceError

_BYTE_ORDER_MARK = "\ufeff"


def decode_text(content: bytes, errors: str = "replace") -> str:
    """Replaces bytes that mean nothing, so that one Latin-1 letter in a job's name does not cost the whole file."""
    import webencodings  # type: ignore[import-untyped]  # Many a run reads no file.

    text: str = webencodings.decode(content, "utf-8", errors)[0]
    # Files that were joined, as by `>>`, have a mark at the start of each.
    return text.replace(_BYTE_ORDER_MARK, "")


def decode_secret(content: bytes, what: str) -> str:
    """Returns the secret without the blanks around it. One with a replaced byte would be another secret."""
    try:
        secret = decode_text(content, errors="strict")
    except UnicodeDecodeError:
        raise not_text(what) from None
    if "\0" in secret:
        raise not_text(what)
    return secret.strip()


def not_text(what: str) -> SourceError:
    return SourceError("unreadable", f"{what} is neither UTF-8 nor UTF-16 with a byte order mark", "save it as UTF-8")
