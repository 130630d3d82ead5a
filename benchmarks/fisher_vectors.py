"""Coppi et al.'s full Fisher vectors for every image of their protocol, in as many dimensions as there are images.

Run it to measure what the product's sketch of them loses.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from tqdm import tqdm

from benchmarks.data import cached, photos, splits
from benchmarks.memo import MemoBackend, memo_backend
from benchmarks.report import print_table
from novelty_perception.boxes import WHOLE_IMAGE
from novelty_perception.media.files import read_image
from novelty_perception.models.contracts import PHOTO_PATCHES
from novelty_perception.models.sift import Sift, SiftFeatures
from novelty_perception.threads import serial_libraries
from novelty_perception.vectors import Vectors, unit

MOST_UNSEEN = 20  # images of each unseen folder
_COLUMNS_AT_ONCE = 8192


def exact_embeddings() -> dict[str, Vectors]:
    """For each data folder, unit rows (n, D) in file order, whose inner products are those of the full vectors."""
    return cached(f'fisher_vectors-{Sift().model_id}-{MOST_UNSEEN}', _factorised)


def protocol_files() -> dict[str, list[Path]]:
    coppi = splits()['coppi']
    folders = [f'{taxonomy["root"]}/{child}' for taxonomy in coppi['taxonomies'].values()
               for children in taxonomy['parents'].values() for child in children]
    unseen = [f'{coppi["unseen"]["root"]}/{name}' for name in coppi['unseen']['categories']]
    return ({folder: photos(folder) for folder in [*folders, coppi['clutter'], splits()['background']]}
            | {folder: photos(folder)[:MOST_UNSEEN] for folder in unseen})


class _RememberingSift(Sift):
    """Keeps the last image's features, so that one reading gives the full vector and fills the memo."""

    def read(self, image: NDArray[np.uint8]) -> SiftFeatures:
        self._last = super().describe(image, PHOTO_PATCHES, 1)
        return self._last

    def describe(self, image: NDArray[np.uint8], patches: int, threads: int) -> SiftFeatures:
        return self._last


@serial_libraries()
def _factorised() -> dict[str, Vectors]:
    files, backend, vectors = protocol_files(), _RememberingSift(), []
    for path in tqdm([path for paths in files.values() for path in paths], 'Fisher vectors', disable=None):
        image = read_image(path)
        vectors.append(backend.read(image).fisher_vector(WHOLE_IMAGE[0]).astype(np.float16))
        MemoBackend(backend).describe(image, PHOTO_PATCHES, 1)
    gram = np.zeros((len(vectors), len(vectors)))
    for start in range(0, len(vectors[0]), _COLUMNS_AT_ONCE):
        block = np.array([vector[start:start + _COLUMNS_AT_ONCE] for vector in vectors], np.float32)
        gram += block @ block.T
    variances, axes = np.linalg.eigh(gram)
    rows = unit((axes * np.sqrt(variances.clip(0))).astype(np.float32))
    return dict(zip(files, np.split(rows, np.cumsum([len(paths) for paths in files.values()])[:-1]), strict=True))


def _sketches(backend: MemoBackend, paths: list[Path]) -> Vectors:
    return np.vstack([backend.describe(read_image(path), PHOTO_PATCHES, 1).whole.embeddings for path in paths])


def _recognition(classes: list[Vectors], repeats: int = 5) -> tuple[float, float]:
    """By the nearest class mean and by one-against-rest SVMs, on the protocol's random splits."""
    rows, labels = np.vstack(classes), np.repeat(np.arange(len(classes)), list(map(len, classes)))
    kernel, random, rates = (rows @ rows.T).astype(np.float64), np.random.default_rng(0), []
    for _ in range(repeats):
        train = np.concatenate([random.permutation(len(one)) < splits()['coppi']['train'] for one in classes])
        means = unit(np.array([rows[train & (labels == label)].mean(axis=0) for label in range(len(classes))]))
        svms = OneVsRestClassifier(SVC(kernel='precomputed', C=10)).fit(kernel[np.ix_(train, train)], labels[train])
        guesses = (rows[~train] @ means.T).argmax(axis=1), svms.predict(kernel[np.ix_(~train, train)])
        rates.append([np.mean(guess == labels[~train]) for guess in guesses])
    by_mean, by_svm = np.mean(rates, axis=0)
    return float(by_mean), float(by_svm)


@serial_libraries()
def main() -> None:
    exact, backend = exact_embeddings(), memo_backend('sift')
    centre = exact[splits()['background']].mean(axis=0)
    table: list[list[Any]] = []
    for root in ('photos', 'scenes'):
        files = {folder: paths for folder, paths in protocol_files().items()
                 if folder.startswith(root) and len(paths) > MOST_UNSEEN}
        kinds = {'full': [exact[folder] for folder in files],
                 'full, centred': [unit(exact[folder] - centre) for folder in files],
                 'sketch, centred (the product)': [_sketches(backend, paths) for paths in files.values()]}
        grams = {kind: np.vstack(classes) @ np.vstack(classes).T for kind, classes in kinds.items()}
        table += [[f'{len(files)} classes of {root}', kind, *_recognition(classes),
                   float((grams[kind] - grams['full, centred']).std()) if kind.startswith('sketch') else '']
                  for kind, classes in kinds.items()]
    print_table('What the sketch costs', ['Set', 'Vector', 'Nearest mean', 'SVMs', 'Error of a cosine'], table)


if __name__ == '__main__':
    main()
