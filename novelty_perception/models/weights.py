"""Finding the models' official files: in the operator's folder, in the cache, or by one download."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from safetensors.numpy import load_file

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models.transformer_graph import Weights
from novelty_perception.progress import Progress


@dataclass(frozen=True)
class ModelFile:
    repository: str
    revision: str
    name: str
    sha256: str
    size: int  # bytes
    folder: str = ''  # its place within `model_dir`

    def fetched(self, model_dir: str = '', progress: Progress | None = None) -> Path:
        """Where it is, or should be if there is a `model_dir`. Raises MODEL_UNAVAILABLE if its download fails."""
        if model_dir:
            return Path(model_dir).expanduser() / self.folder / self.name
        from novelty_perception.models import download

        download.remove_abandoned_parts(self.repository)
        if path := download.cached_file(self.repository, self.revision, self.name):
            return path
        progress = progress or Progress()
        progress.step('fetching model', 0, 1)
        try:
            path = download.download(self.repository, self.revision, self.name, self.size)
        except Exception as error:
            raise NoveltyError(
                ErrorCode.MODEL_UNAVAILABLE,
                f'Cannot download {self.repository} ({download.root_cause(error)}); run `novelty doctor` when that is '
                f'cured, or set model_dir to a folder that holds {Path(self.folder, self.name)}.') from error
        progress.step('fetching model', 1, 1)
        return path

    def checked(self, path: Path) -> Path:
        """Other weights would silently spoil all that is stored."""
        try:
            with path.open('rb') as file:
                digest = hashlib.file_digest(file, 'sha256').hexdigest()
        except OSError as error:
            raise NoveltyError(
                ErrorCode.MODEL_UNAVAILABLE,
                f'Cannot read {path} ({error.strerror}); copy {self.name} of {self.repository} there.') from error
        if digest != self.sha256:
            raise NoveltyError(
                ErrorCode.MODEL_UNAVAILABLE,
                f'{path.resolve()} is damaged or is not {self.name} of {self.repository}; '
                'delete it and fetch it again.')
        return path


DINOV2 = ModelFile('facebook/dinov2-small', 'ed25f3a31f01632728cabb09d1542f84ab7b0056', 'model.safetensors',
                   'ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1', 88_249_960)
SIGLIP2 = ModelFile('google/siglip2-base-patch16-224', '75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2', 'model.safetensors',
                    '612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b', 1_500_800_904, 'siglip2')
SIGLIP2_TOKENIZER = ModelFile(SIGLIP2.repository, SIGLIP2.revision, 'tokenizer.model',
                              '61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2', 4_241_003,
                              SIGLIP2.folder)
SAM2 = ModelFile('facebook/sam2.1-hiera-tiny', 'de431c4043854a71d8101e17995dfe596bf101a5', 'model.safetensors',
                 '48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7', 155_908_064, 'sam2')


def weights_file(model_dir: str = '', progress: Progress | None = None) -> Path:
    """DINOv2's."""
    return DINOV2.fetched(model_dir, progress)


def load_weights(path: Path) -> Weights:
    return load_file(DINOV2.checked(path))
