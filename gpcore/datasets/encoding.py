"""A file's bytes as text, whichever editor or spreadsheet saved it."""

import codecs

from gpcore.errors import InputError

_MARKS = (
    ("utf-32", (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)),
    ("utf-16", (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)),
)


def decoded(content: bytes, notes: list[str]) -> str:
    """Unicode in any of its forms, or else Windows-1252, which is noted."""
    encoding = next((name for name, marks in _MARKS if content.startswith(marks)), "utf-8-sig")
    even, odd = content[0:400:2], content[1:400:2]
    if encoding == "utf-8-sig" and abs(odd.count(0) - even.count(0)) > len(even) / 2:
        encoding = "utf-16-le" if odd.count(0) > even.count(0) else "utf-16-be"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8-sig":
            raise InputError(f"It starts as {encoding} text, but is damaged.") from None
        text = content.decode("cp1252", errors="replace")
        notes.append("It is not UTF-8, and is read as Windows-1252.")
    return text.rstrip("\x1a")  # DOS's end-of-file mark
