"""A stored category under another feature model: from its pictures, and by a map where it has none."""

import logging
from dataclasses import replace

import numpy as np

from novelty_perception.category import Category
from novelty_perception.errors import NoveltyError
from novelty_perception.learning.codebook_fitting import RADIUS_SCALES
from novelty_perception.learning.examples import Picture
from novelty_perception.learning.learner import Learner
from novelty_perception.models.contracts import STARTER_SET, Backend
from novelty_perception.models.model_map import fit_model_map, is_earlier
from novelty_perception.progress import Progress
from novelty_perception.recognition.category_model import CategoryModel
from novelty_perception.recognition.codebook import Codebook, vote_of
from novelty_perception.store import CategoryStore
from novelty_perception.store.category_file import file_name, read_category
from novelty_perception.vectors import Vectors

_log = logging.getLogger(__name__)


def rebuilt(category: Category, store: CategoryStore, backend: Backend, threads: int, progress: Progress) -> Category:
    """The category for `backend`. It is saved only if that is an upgrade and every example was read anew."""
    pictures = list(map(Picture, category.examples, store.pictures(category.name)))
    has_picture = np.array([bool(picture.jpeg) for picture in pictures if not picture.example.dropped], bool)
    model = Learner(backend, threads, progress).fit(pictures, category.instance) if has_picture.any() else None
    if model is None or not has_picture.all():
        if model is None or is_earlier(category.model_id, backend):
            rest = _starter(category, has_picture, backend) or _mapped(category, has_picture, model, backend)
            model = rest.extended(model) if model else rest
        return replace(category, model_id=backend.model_id, arrays=model.to_arrays())
    result = replace(category, model_id=backend.model_id, arrays=model.to_arrays())
    if is_earlier(category.model_id, backend):
        try:
            store.write(result, [picture.jpeg for picture in pictures], replacing=category, undoable=False)
        except NoveltyError as error:
            _log.warning('The rebuilt category %r was not saved. %s', category.name, error)
    return result


def _starter(category: Category, has_picture: np.ndarray, backend: Backend) -> CategoryModel | None:
    """This release's own version of the starter category that `category` began as, if it did."""
    path = STARTER_SET / file_name(category.name)
    was_added_to = any(example.origin == 'camera' or example.digest for example, pictured in zip(
        (example for example in category.examples if not example.dropped), has_picture, strict=True) if not pictured)
    if was_added_to or not path.exists() or (starter := read_category(path, str(path))).model_id != backend.model_id:
        return None
    return CategoryModel.from_arrays(starter.arrays, backend.background)


def _mapped(category: Category, has_picture: np.ndarray, read: CategoryModel | None,
            backend: Backend) -> CategoryModel:
    """The part of the category that has no pictures. `read` is the rest, as `backend` sees it."""
    earlier = CategoryModel.from_arrays(category.arrays, None)
    if len(has_picture) != len(earlier.embeddings):  # a starter category lists no examples
        has_picture = np.zeros(len(earlier.embeddings), bool)
    pairs = (earlier.embeddings[has_picture], read.embeddings) if read and has_picture.any() else None
    model_map = fit_model_map(category.model_id, backend, pairs)
    codebook = replace(earlier.codebook, words=model_map.descriptors(earlier.codebook.words))
    exemplars = (own and replace(own, embeddings=model_map.embeddings(own.embeddings))
                 for own in (earlier.views, earlier.counters))
    return CategoryModel(_with_its_chance(codebook, backend.background.descriptors),
                         model_map.embeddings(earlier.embeddings[~has_picture]), *exemplars)


def _with_its_chance(codebook: Codebook, background: Vectors) -> Codebook:
    """With radii at which the background (images, per image, d) gets the share of votes that it got before."""
    reach = codebook.reach(background.reshape(-1, background.shape[2]))
    shares = vote_of(reach[:, None] / RADIUS_SCALES).mean(axis=0)
    return replace(codebook, radii=codebook.radii * RADIUS_SCALES[np.abs(shares - codebook.chance).argmin()])
