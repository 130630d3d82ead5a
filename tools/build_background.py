"""Rebuild a shipped background model from the `background` images of the benchmark data."""

import argparse
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from tqdm import tqdm

from benchmarks.data import photos, splits
from novelty_perception.boxes import WHOLE_IMAGE
from novelty_perception.media.files import read_image
from novelty_perception.models import dinov2, sift
from novelty_perception.models.backbone import Backbone
from novelty_perception.models.box_head import BoxHead
from novelty_perception.models.contracts import PHOTO_PATCHES, Features, asset_digest
from novelty_perception.models.fisher import SKETCH_LENGTH, Vocabulary, sketch
from novelty_perception.models.phow import phow
from novelty_perception.models.weights import load_weights, weights_file

Arrays = dict[str, NDArray[Any]]


def save_asset(path: Path, arrays: Arrays) -> None:
    path.write_bytes(safetensors.numpy.save(arrays))  # save_file would make it private to its owner


def retire(path: Path) -> None:
    """What users stored under the model that this file belongs to is carried over by way of it, so it stays."""
    if path.exists():
        shutil.copy(path, path.with_stem(f'{path.stem}_{asset_digest(path)}'))


def sampled(described: Iterable[Features], per_image: int, every: int) -> Arrays:
    """Each image's embedding, and descriptors of each `every`-th. They are directions, so int8 needs no scale."""
    random = np.random.default_rng(0)
    embeddings, descriptors = [], []
    for index, features in enumerate(described):
        whole = features.regions(WHOLE_IMAGE)
        embeddings.append(whole.embeddings[0])
        if index % every == 0 and len(features.descriptors) >= per_image:
            chances = whole.weights[0].astype(float)
            drawn = random.choice(len(chances), per_image, replace=False, p=chances / chances.sum())
            descriptors.append(features.descriptors[drawn])
    rows = {'embeddings': np.array(embeddings), 'descriptors': np.array(descriptors)}
    return {name: np.rint(127 * array / np.abs(array).max(axis=-1, keepdims=True)).astype(np.int8)
            for name, array in rows.items()}


def build_dinov2() -> None:
    backbone, head = Backbone(load_weights(weights_file())), BoxHead()
    all_tokens = [backbone(read_image(path), PHOTO_PATCHES, 2) for path in tqdm(photos(splits()['background']))]
    patches = np.vstack([tokens.patches.reshape(-1, tokens.patches.shape[2]) for tokens in all_tokens])
    summaries = [backbone.class_tokens(tokens, np.ones((1, tokens.patches[..., 0].size), np.float32), 2)[0]
                 for tokens in all_tokens]
    variances, axes = np.linalg.eigh(np.cov(patches.T))
    whitening = axes / np.sqrt(variances + variances.mean())  # full whitening would magnify the int8 noise
    space = dinov2.TokenSpace(patches.mean(axis=0), np.mean(summaries, axis=0),
                              np.ascontiguousarray(whitening, np.float32))
    described = (dinov2.Dinov2Features(tokens, space, backbone, head, 2) for tokens in all_tokens)
    retire(dinov2.BACKGROUND_FILE)
    save_asset(dinov2.BACKGROUND_FILE, vars(space) | sampled(described, per_image=16, every=2))


def fit_vocabulary(greys: Iterable[NDArray[np.uint8]], per_image: int) -> Vocabulary:
    """Coppi et al.'s 80 components and 256 Gaussians, from a sample of each image's PHOW descriptors."""
    random = np.random.default_rng(0)
    pool = np.vstack([random.permutation(phow(grey)[0])[:per_image].copy() for grey in greys])
    pca = PCA(80, svd_solver='full').fit(pool)
    mixture = GaussianMixture(256, covariance_type='diag', reg_covar=1e-5, tol=0.03, init_params='k-means++',
                              random_state=0).fit(pca.transform(pool))
    arrays = pca.mean_, pca.components_.T, mixture.weights_, mixture.means_, mixture.covariances_
    return Vocabulary(*(np.ascontiguousarray(array, np.float32) for array in arrays))


def build_sift() -> None:
    greys = [sift.scaled_grey(read_image(path), PHOTO_PATCHES) for path in photos(splits()['background'])]
    vocabulary = fit_vocabulary(tqdm(greys), per_image=200)
    uncentred = (sift.SiftFeatures(grey, vocabulary, np.zeros(SKETCH_LENGTH, np.float32)) for grey in tqdm(greys))
    mean = np.mean([sketch(features.fisher_vector(WHOLE_IMAGE[0])) for features in uncentred], axis=0)
    described = (sift.SiftFeatures(grey, vocabulary, mean) for grey in tqdm(greys))
    arrays = vars(vocabulary) | {'mean_sketch': mean} | sampled(described, per_image=96, every=3)
    retire(sift.BACKGROUND_FILE)
    save_asset(sift.BACKGROUND_FILE, arrays)


BUILDERS = {'dinov2': build_dinov2, 'sift': build_sift}

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('features', choices=BUILDERS)
    BUILDERS[parser.parse_args().features]()
