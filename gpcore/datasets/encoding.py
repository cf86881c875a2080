"""A file's bytes as text, whichever editor or spreadsheet saved it."""

import chardet

from gpcore.errors import InputError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def decoded(content: bytes, notes: list[str]) -> str:
    """Unicode in any of its forms, or else Windows-1252, which is noted."""
    found = chardet.detect(content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS)
    encoding = found["encoding"] or "cp1252"
    is_unicode = encoding.lower().startswith("utf")
    try:  # Windows-1252 leaves five bytes undefined, which other code pages use for letters
        text = content.decode(encoding, "strict" if is_unicode else "replace")
    except UnicodeDecodeError:
        raise InputError(f"It starts as {encoding} text, but is damaged.") from None
    if not is_unicode and not text.isascii():
        notes.append("It is not UTF-8, and is read as Windows-1252.")
    return text.rstrip("\x1a")  # DOS's end-of-file mark
