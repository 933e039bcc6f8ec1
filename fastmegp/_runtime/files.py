"""Atomic writing and guarded reading of the package's files."""

import json
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

StrPath = str | os.PathLike[str]

MAX_BYTES = 256 * 2**20


def write_bytes(path: StrPath, content: bytes) -> None:
    """Write so that `path` holds either its old content or all of the new.

    A symbolic link is followed, and an existing file keeps its permissions.
    """
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:  # name the caller's file, not the draft
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: StrPath, text: str) -> None:
    """Write UTF-8 text atomically."""
    write_bytes(path, text.encode())


def write_json(path: StrPath, data: Any, *, indent: int | None = None, max_bytes: int = MAX_BYTES) -> None:
    """Write strict JSON atomically, refusing with ValueError what `read_json` would not read back."""
    text = json.dumps(data, indent=indent, allow_nan=False, ensure_ascii=False) + "\n"
    if len(text.encode()) > max_bytes:
        raise ValueError(f"{path} would be larger than the limit of {max_bytes:,} bytes")
    write_text(path, text)


def read_json(path: StrPath, *, max_bytes: int = MAX_BYTES) -> Any:
    """Read JSON in UTF-8, -16 or -32, with or without a byte-order mark.

    Raises ValueError, naming the file, if it is over `max_bytes` long or is not JSON.
    """
    with open(path, "rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise ValueError(f"{path} is larger than the limit of {max_bytes:,} bytes")
    try:
        return json.loads(content)
    except RecursionError:
        raise ValueError(f"{path} is not valid JSON: it is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
