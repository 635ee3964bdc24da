"""The files of the cache, which live under ``SDEMODELS_CACHE`` or in the user's cache folder.

The cache only saves time: a file that is missing, damaged or unwritable is no error.
"""

import hashlib
import os
import uuid
from contextlib import suppress
from pathlib import Path

import platformdirs


def folder() -> Path:
    """The root of the cache."""
    return Path(os.environ.get("SDEMODELS_CACHE") or platformdirs.user_cache_dir("sdemodels"))


def digest(*texts: str) -> str:
    """A short name that changes with any of the texts."""
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:24]


def write(path: Path, content: bytes) -> None:
    """Try to write a file, so that other processes see the whole of it or none of it."""
    temporary = path.with_name(f"{uuid.uuid4().hex}.tmp")
    with suppress(OSError):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def write_checked(path: Path, content: bytes) -> None:
    """Try to write a file whose first line is a checksum."""
    write(path, _checksum(path, content) + b"\n" + content)


def read_checked(path: Path) -> bytes | None:
    """What ``write_checked`` wrote, or None unless the file is there and intact."""
    try:
        checksum, _, content = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return content if checksum == _checksum(path, content) else None


def _checksum(path: Path, content: bytes) -> bytes:
    """It covers the name too, so that one file cannot pass for another."""
    name = f"{path.parent.name}/{path.name}".encode()
    return hashlib.sha256(name + content).hexdigest().encode()
