"""A file's bytes as text: Unicode, or the code page in which Excel saves Western languages."""

import re

import chardet

from gpcore.errors import InputError

# A table has too few words for any detector to tell one code page from another. So only the
# commonest is taken for granted, and the others must be named.
_UNNAMED = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# What no Western language writes, and other encodings become when they are read as cp1252.
_GARBLED = re.compile(
    r"([^\0-\xa0])(?!\1\1)[^\0-\xa0]{2}"  # three characters in a row that are not ASCII
    r"|[ÂÃ][^\0-\x7f]"  # how a letter of UTF-8 starts
    r"|[ƒˆ˜‚‡¤¦¨¬¯¸]|[^\W\d][¥£¿¡³¹][^\W\d]"  # a rare sign, or a sign inside a word
)
_ADVICE = "Save it as UTF-8, or name its --encoding: cp1250, cp1251, cp1252, shift_jis, gbk, ..."


def decoded(content: bytes, notes: list[str], encoding: str | None = None) -> str:
    """The text in the encoding given, or else in the one that chardet finds."""
    name = encoding or _detected(content) or "utf-8"  # chardet names none for what is not text
    try:
        text = content.decode(name)
    except UnicodeDecodeError as error:
        row = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"Row {row} is not valid {name}. {_ADVICE}") from None
    except (LookupError, ValueError):
        raise InputError(f"Unknown --encoding {encoding!r}. {_ADVICE}") from None
    if encoding is None and name == "cp1252":
        if garbled := _GARBLED.search(text):
            row = text.count("\n", 0, garbled.start()) + 1
            raise InputError(f"Row {row} is neither Unicode nor Western European text. {_ADVICE}")
        notes.append("The file is read as cp1252. If accents look wrong, name its --encoding.")
    return text.removeprefix("\ufeff").rstrip("\x1a")  # a byte-order mark; DOS's end-of-file mark


def _detected(content: bytes) -> str | None:
    limit = len(content) + 1  # the first accent may be in the last row
    found = chardet.detect(content, max_bytes=limit, include_encodings=_UNNAMED, compat_names=False)
    return found["encoding"]
