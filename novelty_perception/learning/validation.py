"""Checks of stored and imported categories that need no model to be downloaded or started."""

from collections.abc import Iterable, Iterator
from functools import cache

from novelty_perception.category import Category
from novelty_perception.errors import NoveltyError
from novelty_perception.models import dinov2, sift
from novelty_perception.models.contracts import Background, load_asset
from novelty_perception.recognition.category_model import check_arrays


def check_category(category: Category) -> None:
    """Raise INVALID_CATEGORY_FILE if its arrays cannot be used."""
    check_arrays(category.arrays, _shipped_background(category.model_id))


def malformed(categories: Iterable[Category]) -> Iterator[str]:
    """A sentence for each category with unusable arrays. One of an earlier model is rebuilt, so it has none."""
    for category in categories:
        try:
            if _shipped_background(category.model_id):
                check_category(category)
        except NoveltyError as error:
            yield skipped_sentence(category, error)


def skipped_sentence(category: Category, error: NoveltyError) -> str:
    return f'The category {category.name!r} is skipped. {error}'


@cache
def _shipped_background(model_id: str) -> Background | None:
    """The background that this model id was made with; None if it belongs to another release."""
    path = {'dinov2': dinov2.BACKGROUND_FILE, 'sift': sift.BACKGROUND_FILE}.get(model_id.partition('-')[0])
    if path is None:
        return None
    arrays, digest = load_asset(path)
    return Background(arrays['embeddings'], arrays['descriptors']) if model_id.endswith(digest) else None
