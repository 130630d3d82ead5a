"""One file from the Hugging Face Hub into its cache. The hub's client is slow to import, and so is this module."""

import errno
import shutil
from contextlib import suppress
from pathlib import Path

import portalocker

from novelty_perception.telemetry import disable_telemetry

disable_telemetry()
from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache  # noqa: E402
from huggingface_hub.file_download import repo_folder_name  # noqa: E402


def cached_file(repository: str, revision: str, name: str) -> Path | None:
    cached = try_to_load_from_cache(repository, name, revision=revision)
    return Path(cached) if isinstance(cached, str) else None


def download(repository: str, revision: str, name: str, size: int) -> Path:
    """`size` is in bytes. The hub's client draws its own progress bar, and its errors share no base class."""
    cache = Path(constants.HF_HUB_CACHE)
    cache.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(cache).free) < size:  # the client would only warn, and then fill the disk
        raise OSError(errno.ENOSPC, f'it needs {size / 1e6:,.0f} MB and the disk has {free / 1e6:,.0f} MB free',
                      str(cache))
    return Path(hf_hub_download(repository, name, revision=revision))


def remove_abandoned_parts(repository: str) -> None:
    """A process that ends during a download leaves `ETAG.RANDOM.incomplete`, which the client never takes up again."""
    cache, folder = Path(constants.HF_HUB_CACHE), repo_folder_name(repo_id=repository, repo_type='model')
    for part in (cache / folder / 'blobs').glob('*.*.incomplete'):
        # A download that still runs holds this lock. A cache that is read-only can be used as it is.
        lock = cache / '.locks' / folder / f'{part.name.partition(".")[0]}.lock'
        with suppress(portalocker.LockException, OSError), portalocker.Lock(lock, timeout=0):
            part.unlink()


def root_cause(error: BaseException) -> str:
    """What went wrong first. The client reports nearly everything as a file that is not in the cache."""
    if (response := getattr(error, 'response', None)) is not None:
        return f'the server answered with HTTP {response.status_code}'
    if isinstance(error, OSError) and error.strerror:
        return f'{error.filename}: {error.strerror}' if error.filename else error.strerror
    if earlier := error.__cause__ or error.__context__:
        return root_cause(earlier)
    return str(error).partition('\n')[0].rstrip('.') or type(error).__name__
