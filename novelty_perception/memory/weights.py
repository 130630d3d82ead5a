"""The map's fitted weights. `python -m tools.fit_map` fits them, and says what each set is fitted to."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from novelty_perception.models.contracts import ASSETS
from novelty_perception.recognition.decision import Terms, Weights, weighted_sum
from novelty_perception.vectors import Scores

SHIPPED = ASSETS / 'map_weights.json'


@dataclass(frozen=True)
class MapWeights:
    fitted_for: str  # the model id, and the digest of each head
    weights: Mapping[str, Weights]  # each set gives a logit
    thresholds: Mapping[str, float]  # for each set that scores answers, the logit from which a thing is one
    largest_size: int = 1  # confirmed instances in the largest map that those were fitted on

    @staticmethod
    @cache
    def shipped() -> 'MapWeights':
        return MapWeights(**json.loads(SHIPPED.read_text()))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + '\n')

    def logits(self, key: str, terms: Terms) -> Scores:
        return weighted_sum(terms, self.weights[key])

    def threshold(self, key: str, tries: int) -> float:
        """For the best of `tries` scores, such as those of all a map's confirmed instances for one question.

        The best of a few is less often false by chance than the best of hundreds, so a small map needs less.
        """
        return max(0, self.thresholds[key] + math.log(min(1, (tries + 1) / self.largest_size)))
