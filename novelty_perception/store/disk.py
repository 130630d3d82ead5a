"""Writes that survive a kill or a power cut, and the lock that lets several processes share a folder."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import portalocker

from novelty_perception.errors import ErrorCode, NoveltyError

LOCK_TIMEOUT_S = 20.0
_PARTIAL = '.partial-'


@contextmanager
def explained(subject: str) -> Iterator[None]:
    """Turn the operating system's refusal to write into STORE_FAILED."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause = 'the disk is full'
        elif error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
            cause = 'the folder is read-only for this user'
        elif error.errno in (errno.EEXIST, errno.ENOTDIR):
            cause = 'a file stands where a folder should be'
        else:
            cause = error.strerror or str(error)
        raise NoveltyError(ErrorCode.STORE_FAILED, f'{subject} cannot be written: {cause}.') from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create `folder` and keep other writers out, threads too. The kernel frees the lock if the process dies."""
    with explained(f'The store {folder}'):
        folder.mkdir(parents=True, exist_ok=True)
        # Opened for reading, so that a lock file that another user made can still be taken.
        lock = portalocker.Lock(folder / '.lock', 'r', timeout=LOCK_TIMEOUT_S, check_interval=0.02,
                                opener=lambda path, flags: os.open(path, flags | os.O_CREAT, 0o666))
        try:
            lock.acquire()
        except portalocker.AlreadyLocked:
            raise NoveltyError(
                ErrorCode.BUSY, f'Another process is writing to the store {folder}; try again.') from None
        except portalocker.LockException as error:
            raise OSError('its file system does not support locks') from error
        try:
            for leftover in folder.glob(_PARTIAL + '*'):
                leftover.unlink()
            yield
        finally:
            lock.release()


@contextmanager
def staged(folder: Path, data: bytes) -> Iterator[Path]:
    """`data` safely on disk in a hidden file, ready to be moved into place; removed if it is not."""
    partial = folder / f'{_PARTIAL}{uuid.uuid4().hex}'
    try:
        with partial.open('xb') as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def move(source: Path, target: Path) -> None:
    source.replace(target)
    for folder in {source.parent, target.parent}:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_atomically(path: Path, data: bytes) -> None:
    with staged(path.parent, data) as partial:
        move(partial, path)
