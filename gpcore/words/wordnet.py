"""WordNet 3.0's nouns and their counts in the Brown corpus, as they ship with gpcore."""

import io
import tarfile
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from gpcore.errors import InputError

PACKED = Path(__file__).with_name("wordnet-nouns.tar.xz")
COUNTS = "ic-brown.dat"


class UnknownWord(InputError):
    """WordNet has no noun of this spelling."""


def senses(word: str) -> list[Any]:
    """A word's noun senses, the commonest first. Case, plurals and phrases are understood."""
    parts = word.lower().split()
    phrase = "_".join(parts)
    for spelling in (phrase, "-".join(parts), phrase.replace("-", "_"), "".join(parts)):
        if found := corpora()[0].synsets(spelling, "n"):
            return found
    raise UnknownWord(f"WordNet has no noun {word!r}.")


def information_content() -> Any:
    return corpora()[1]


@cache
def corpora() -> tuple[Any, Any]:
    """NLTK's reader, and the counts. They are unpacked in memory, so nothing is written."""
    import nltk  # slow to import, and seldom needed
    from nltk.corpus.reader import WordNetCorpusReader, WordNetICCorpusReader

    with tarfile.open(PACKED, "r|xz") as packed:
        files = {each.name: file.read() for each in packed if (file := packed.extractfile(each))}

    class InMemory:
        def open(self, name: str) -> io.TextIOWrapper:
            # NLTK also opens the files of the other parts of speech, which read as empty.
            return io.TextIOWrapper(io.BytesIO(files.get(name, b"")), "utf-8")

    class Nouns(InMemory, WordNetCorpusReader):
        def map_wn(self, version: str = "wordnet") -> None:
            """NLTK would look for a WordNet of its own here, to map other languages onto."""

    class Counts(InMemory, WordNetICCorpusReader):
        pass

    folder = str(PACKED.parent)
    nltk.data.path.append(folder)  # NLTK reads only from the folders on this list
    with warnings.catch_warnings(action="ignore"):  # of other languages being absent
        return Nouns(folder, None), Counts(folder, [COUNTS]).ic(COUNTS)
