"""Carries what an earlier model stored, and that has no picture to be read again, into the present model's space.

Each model ships its embeddings of the same background photos, and a retired model's file stays in the assets. Those
pairs, and any stored pictures that both models have read, give a linear map from one space to the other.
"""

from dataclasses import dataclass

import numpy as np

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models.contracts import ASSETS, Backend, asset_digest, load_asset, model_family
from novelty_perception.vectors import Vectors, unit

_PENALTIES = np.logspace(-4, 1, 6)  # of the ridge; leave-one-out chooses among them


@dataclass(frozen=True)
class ModelMap:
    embedding_map: Vectors  # (earlier D, D)
    descriptor_map: Vectors | None  # (earlier d, d); None where descriptors do not depend on the model

    def embeddings(self, earlier: Vectors) -> Vectors:
        """Each keeps its length, which says how well the views in it agree."""
        return unit(earlier @ self.embedding_map) * np.linalg.norm(earlier, axis=-1, keepdims=True)

    def descriptors(self, earlier: Vectors) -> Vectors:
        if self.descriptor_map is None:
            return earlier
        return unit(earlier @ self.descriptor_map) * np.linalg.norm(earlier, axis=-1, keepdims=True)


def is_earlier(model_id: str, backend: Backend) -> bool:
    """Whether `backend` succeeds that model. Another family is a choice of the user's, and may be in use still."""
    return model_id != backend.model_id and model_family(model_id) == model_family(backend.model_id)


def fit_model_map(model_id: str, backend: Backend, pairs: tuple[Vectors, Vectors] | None = None) -> ModelMap:
    """From the model of this id. `pairs` are more embeddings of the same pictures, by it and by `backend`."""
    shipped = next((path for path in ASSETS.glob('background_*') if model_id.endswith(asset_digest(path))), None)
    if shipped is None or not is_earlier(model_id, backend):
        raise NoveltyError(ErrorCode.INVALID_CATEGORY_FILE,
                           f'It was made for the model {model_id}, and lacks pictures to rebuild it from.')
    arrays, background = load_asset(shipped)[0], backend.background
    earlier, present = unit(arrays['embeddings']), background.embeddings
    if pairs:
        earlier, present = np.vstack([earlier, unit(pairs[0])]), np.vstack([present, unit(pairs[1])])
    dims = arrays['descriptors'].shape[2], background.descriptors.shape[2]
    # The object's part of an embedding is then a mean of descriptors, and so lies in their space.
    shares_space = present.shape[1] - background.context_dims == dims[1]
    return ModelMap(_linear_map(earlier, present),
                    _linear_map(unit(earlier[:, :dims[0]]), unit(present[:, :dims[1]])) if shares_space else None)


def _linear_map(source: Vectors, target: Vectors) -> Vectors:
    """Directions that no pair shows are left as they are, as far as the two spaces agree."""
    from sklearn.linear_model import RidgeCV  # slow to import, and seldom needed

    prior = np.eye(source.shape[1], target.shape[1], dtype=np.float32)
    prior *= max(0, np.einsum('ij,ij->i', source @ prior, target).mean())
    ridge = RidgeCV(_PENALTIES, fit_intercept=False).fit(source.astype(np.float64), target - source @ prior)
    return np.asarray(prior + ridge.coef_.T, np.float32)
