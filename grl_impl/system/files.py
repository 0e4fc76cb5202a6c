"""Files that are read with a clear error, and written whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from grl_spec.errors import InputError

FileName = str | os.PathLike[str]


def read_bytes(path: FileName) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def writable(name: FileName) -> Path:
    """Checked before a long job, so that its result is not lost."""
    path = Path(name)
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}; name a file in a folder that exists")
    if path.is_dir():
        raise InputError(f"{path}: cannot be written: it is a folder")
    if not _is_stream(path) and not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"{path}: cannot be written: it is in a read-only folder")
    return path


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()


@contextmanager
def drafted(path: FileName) -> Iterator[Path]:
    """Where to write, so that an interruption leaves any earlier file as it was. A device or pipe is its own draft."""
    target = Path(path).resolve()
    draft = target if _is_stream(target) else target.with_name(f".{target.name}.{os.getpid()}")
    try:
        yield draft
        if draft != target:
            with draft.open("r+b") as written:
                os.fsync(written.fileno())  # or a power cut could leave the name with no content
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
    finally:
        if draft != target and draft.exists():
            draft.unlink()


def write_whole(path: FileName, content: bytes) -> None:
    with drafted(path) as draft:
        draft.write_bytes(content)
