"""Writes and reads the files of saved results."""

import os
import pickle
import shutil
import uuid
import zlib
from pathlib import Path
from typing import IO, Any, TypeAlias

from statsmodels.iolib.smpickle import load_pickle, save_pickle

#: A path, or a file that is open in binary mode.
File: TypeAlias = str | os.PathLike | IO[bytes]


def write(results: object, file: File) -> None:
    """Pickle the results. A path gets the whole of them, or else keeps what it had."""
    if not isinstance(file, str | os.PathLike) or (
        os.path.exists(file) and not os.path.isfile(file)
    ):
        save_pickle(results, file)
        return
    path = Path(file).resolve()
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(f"{file} is read-only. Save the results under another name.")
    # The suffix stays, since it decides whether the file is compressed.
    draft = path.with_name(f".{uuid.uuid4().hex}{Path(file).suffix}")
    try:
        save_pickle(results, str(draft))
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        error.filename = os.fspath(file)
        raise
    finally:
        draft.unlink(missing_ok=True)


def read(file: File) -> Any:
    """Unpickle results, or explain why the file holds none."""
    try:
        return load_pickle(file)
    except (EOFError, pickle.UnpicklingError, zlib.error) as error:
        raise ValueError(
            f"{getattr(file, 'name', file)} is cut short, damaged or not a file of saved results "
            f"({error}). Copy it again from its source, or refit and save."
        ) from error
