"""Finding the models' official files: in the operator's folder, in the cache, or by one download."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from safetensors.numpy import load_file

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models.transformer_graph import Weights
from novelty_perception.progress import Progress
from novelty_perception.telemetry import disable_telemetry


@dataclass(frozen=True)
class ModelFile:
    repository: str
    revision: str
    name: str
    sha256: str
    folder: str = ''  # its place within `model_dir`

    def local(self, model_dir: str) -> Path | None:
        """Where it is, or should be if there is a `model_dir`; None if it has yet to be downloaded."""
        if model_dir:
            return Path(model_dir).expanduser() / self.folder / self.name
        disable_telemetry()
        from huggingface_hub import try_to_load_from_cache  # slow to import, and unused with `model_dir`

        cached = try_to_load_from_cache(self.repository, self.name, revision=self.revision)
        return Path(cached) if isinstance(cached, str) else None

    def fetched(self, model_dir: str = '', progress: Progress | None = None) -> Path:
        if path := self.local(model_dir):
            return path
        from huggingface_hub import hf_hub_download

        progress = progress or Progress()
        progress.step('fetching model', 0, 1)
        try:
            path = Path(hf_hub_download(self.repository, self.name, revision=self.revision))  # it draws its own bar
        except Exception as error:  # the hub client's errors share no base class across its versions
            raise NoveltyError(
                ErrorCode.MODEL_UNAVAILABLE,
                f'Cannot download {self.repository} ({type(error).__name__}); connect once and run `novelty doctor`, '
                f'or set model_dir to a folder that holds {Path(self.folder, self.name)}.') from error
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
                   'ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1')
SIGLIP2 = ModelFile('google/siglip2-base-patch16-224', '75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2', 'model.safetensors',
                    '612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b', 'siglip2')
SIGLIP2_TOKENIZER = ModelFile(SIGLIP2.repository, SIGLIP2.revision, 'tokenizer.model',
                              '61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2', SIGLIP2.folder)
SAM2 = ModelFile('facebook/sam2.1-hiera-tiny', 'de431c4043854a71d8101e17995dfe596bf101a5', 'model.safetensors',
                 '48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7', 'sam2')


def weights_file(model_dir: str = '', progress: Progress | None = None) -> Path:
    """DINOv2's."""
    return DINOV2.fetched(model_dir, progress)


def load_weights(path: Path) -> Weights:
    return load_file(DINOV2.checked(path))
