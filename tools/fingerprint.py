"""What a fitted decision depends on, so that a test can tell when it must be fitted again."""

from novelty_perception.models.contracts import ASSETS, asset_digest, model_family
from novelty_perception.recognition.decision import DecisionModel


def fingerprint(model_id: str) -> str:
    """The feature model's id, and the digest of each head that rides on it."""
    heads = sorted(ASSETS.glob('*_head.*')) if model_family(model_id) == 'dinov2' else []
    return ' '.join([model_id, *map(asset_digest, heads)])


def map_fingerprint(model_id: str) -> str:
    """The map's score rests on the frame's decision too."""
    return f'{fingerprint(model_id)} {asset_digest(DecisionModel.path(model_id))}'
