"""Finding the official DINOv2-S weights: in the operator's folder, in the cache, or by one download."""

import hashlib
from pathlib import Path

from safetensors.numpy import load

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models.dinov2_graph import Weights
from novelty_perception.progress import Progress
from novelty_perception.telemetry import disable_telemetry

REPOSITORY = 'facebook/dinov2-small'
REVISION = 'ed25f3a31f01632728cabb09d1542f84ab7b0056'
FILE_NAME = 'model.safetensors'
SHA256 = 'ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1'


def weights_file(model_dir: str = '', progress: Progress | None = None) -> Path:
    """Where the weights are, after downloading them if there is no folder and no cached copy."""
    return Path(model_dir).expanduser() / FILE_NAME if model_dir else _cached(progress or Progress())


def load_weights(path: Path) -> Weights:
    """The weights, checked against their digest: other weights would silently spoil every stored category."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise NoveltyError(
            ErrorCode.MODEL_UNAVAILABLE,
            f'Cannot read {path} ({error.strerror}); copy {FILE_NAME} of {REPOSITORY} there.') from error
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise NoveltyError(
            ErrorCode.MODEL_UNAVAILABLE,
            f'{path.resolve()} is damaged or is not {FILE_NAME} of {REPOSITORY}; delete it and fetch it again.')
    return load(content)


def _cached(progress: Progress) -> Path:
    disable_telemetry()
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # slow to import, and unused with `model_dir`

    cached = try_to_load_from_cache(REPOSITORY, FILE_NAME, revision=REVISION)
    if isinstance(cached, str):
        return Path(cached)
    progress.step('fetching model', 0, 1)
    try:
        path = hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION)  # draws its own byte-level progress bar
    except Exception as error:  # the hub client's errors share no base class across its versions
        raise NoveltyError(
            ErrorCode.MODEL_UNAVAILABLE,
            f'Cannot download {REPOSITORY} ({type(error).__name__}); connect once and run `novelty doctor`, '
            f'or set model_dir to a folder that holds its {FILE_NAME}.') from error
    progress.step('fetching model', 1, 1)
    return Path(path)
