"""SigLIP 2 on ONNX Runtime: pictures and phrases in one space."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import get_args

import cv2
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor

from novelty_perception.boxes import WHOLE_IMAGE, Boxes, coverage
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models import graph_builder, siglip2_graph, transformer_graph
from novelty_perception.models.contracts import ASSETS, load_asset
from novelty_perception.models.runtime import CPU, OnnxModel
from novelty_perception.models.siglip2_graph import DIM, PATCH, SIDE, TOKENS, Tower, build_tower
from novelty_perception.models.weights import SIGLIP2, SIGLIP2_TOKENIZER
from novelty_perception.store import disk
from novelty_perception.vectors import Vectors, unit

SMOOTHING_FILE = ASSETS / 'siglip2_smoothing.safetensors'


class LazyWeights(Mapping[str, Vectors]):
    """Each array is read when it is asked for, since the file holds 1.5 GB."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __getitem__(self, name: str) -> Vectors:
        with safe_open(self._path, 'numpy') as file:
            return file.get_tensor(name)

    def __iter__(self) -> Iterator[str]:
        with safe_open(self._path, 'numpy') as file:
            return iter(file.keys())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def rows(self, name: str, indices: Sequence[int]) -> Vectors:
        with safe_open(self._path, 'numpy') as file:
            return np.vstack([file.get_slice(name)[index:index + 1] for index in indices])


class Inputs:
    """Pictures and texts as the inputs that the towers take."""

    def __init__(self, weights: Path, tokenizer: Path) -> None:
        self.weights, self._tokenizer_file = LazyWeights(weights), SIGLIP2_TOKENIZER.checked(tokenizer)

    @staticmethod
    def of_picture(picture: NDArray[np.uint8], boxes: Boxes = WHOLE_IMAGE) -> dict[str, Vectors]:
        square = cv2.resize(picture, (SIDE, SIDE),
                            interpolation=cv2.INTER_AREA if min(picture.shape[:2]) > SIDE else cv2.INTER_CUBIC)
        side = SIDE // PATCH
        patches = square.reshape(side, PATCH, side, 3 * PATCH).swapaxes(1, 2).reshape(1, -1, DIM)
        focus = np.log(coverage(boxes, side, side) + 1e-9)[:, None]
        return {'tokens': patches.astype(np.float32), 'focus': focus.astype(np.float32)}

    def of_text(self, text: str) -> dict[str, Vectors]:
        pieces = [*self._tokenizer.encode(text.lower())[:TOKENS - 1], self._tokenizer.eos_id()]
        padded = pieces + [self._tokenizer.pad_id()] * (TOKENS - len(pieces))
        return {'tokens': self.weights.rows('text_model.embeddings.token_embedding.weight', padded)[None]}

    def is_one_piece(self, word: str) -> bool:
        return len(self._tokenizer.encode(f' {word}')) == 1

    @cached_property
    def _tokenizer(self) -> SentencePieceProcessor:
        return SentencePieceProcessor(str(self._tokenizer_file))


class Siglip2:
    """Each tower is converted once, into the user's cache folder, and opened when it is first used."""

    def __init__(self, weights: Path, tokenizer: Path, provider: str = CPU) -> None:
        self._inputs = Inputs(weights, tokenizer)
        self._vision, self._text = (OnnxModel(partial(_converted, weights, tower, provider == CPU), provider,
                                              sessions=1)
                                    for tower in get_args(Tower))
        self._embed_text = lru_cache(maxsize=256)(self._embed_one)  # a search asks again for each frame

    def embed_pictures(self, pictures: Sequence[NDArray[np.uint8]], threads: int) -> Vectors:
        return _embedded(self._vision, map(Inputs.of_picture, pictures), threads)

    def embed_regions(self, picture: NDArray[np.uint8], boxes: Boxes, threads: int) -> Vectors:
        return _embedded(self._vision, [Inputs.of_picture(picture, boxes)], threads)

    def embed_texts(self, texts: Sequence[str], threads: int) -> Vectors:
        return np.array([self._embed_text(text, threads) for text in texts])

    def knows_word(self, word: str) -> bool:
        return any(map(self._inputs.is_one_piece, (word.lower(), word.capitalize())))

    def _embed_one(self, text: str, threads: int) -> Vectors:
        return _embedded(self._text, [self._inputs.of_text(text)], threads)[0]


def cache_folder() -> Path:
    return Path(os.environ.get('XDG_CACHE_HOME') or Path.home() / '.cache') / 'novelty_perception'


def _embedded(tower: OnnxModel, inputs: Iterable[Mapping[str, Vectors]], threads: int) -> Vectors:
    rows = [tower.run(one, ('embedding',), threads)[0] for one in inputs]
    return unit(np.array(rows, np.float32).reshape(-1, DIM))


def _converted(weights: Path, tower: Tower, quantized: bool) -> Path:
    sources = [SMOOTHING_FILE, *(Path(one.__file__ or '') for one in (graph_builder, siglip2_graph, transformer_graph))]
    version = hashlib.sha256(b''.join(map(Path.read_bytes, sources)) + SIGLIP2.sha256.encode()).hexdigest()[:12]
    folder, stem = cache_folder(), f'siglip2-{tower}-{"int8" if quantized else "float32"}'
    path = folder / f'{stem}-{version}.onnx'
    if not path.exists():
        model = build_tower(LazyWeights(SIGLIP2.checked(weights)), tower,
                            load_asset(SMOOTHING_FILE)[0] if quantized else None)
        try:
            with disk.locked(folder):  # this also removes what a killed process left half written
                for earlier in set(folder.glob(f'{stem}-*.onnx')) - {path}:
                    earlier.unlink(missing_ok=True)
                disk.write_atomically(path, model)
        except NoveltyError as error:
            raise NoveltyError(ErrorCode.MODEL_UNAVAILABLE, f'Cannot write {path} ({error.__cause__ or error}); set '
                               'XDG_CACHE_HOME to a folder with 250 MB free.') from error
    return path
