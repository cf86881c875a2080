"""A file's bytes as text, whichever editor or spreadsheet saved it."""

import chardet

from gpcore.errors import InputError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def decoded(content: bytes, notes: list[str]) -> str:
    """Unicode in any of its forms, or else Windows-1252, which is noted."""
    found = chardet.detect(content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS)
    encoding = found["encoding"] or "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        raise InputError("It is damaged, or is not UTF-8, UTF-16 or Windows-1252 text.") from None
    if not encoding.lower().startswith("utf") and not text.isascii():
        notes.append("It is not UTF-8, and is read as Windows-1252.")
    return text.rstrip("\x1a")  # DOS's end-of-file mark
