"""The archive from which a build script reads."""

import hashlib
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from pathlib import Path


def checked_archive(description: str | None, sha256: str) -> Path:
    """The path on the command line, if the file there has this hash."""
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("archive", type=Path)
    path = parser.parse_args().archive
    try:
        found = hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        parser.error(f"{path} cannot be read: {error.strerror}.")
    if found != sha256:
        parser.error(f"{path} has the SHA-256 hash {found}, but should have {sha256}.")
    return path
