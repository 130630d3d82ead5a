"""The careful look with the real OWL-ViT. It runs where the extra `careful` is installed."""

import pytest

from novelty_perception.api import Perception
from novelty_perception.demo_photos import demo_photos, second_motorcycle_view

pytest.importorskip('transformers', reason='needs the extra `careful`')


def test_the_peer_strengthens_a_name_that_it_knows_and_does_not_rule_out_one_that_it_does_not():
    perception, photos = Perception(), demo_photos()
    perception.learn('xq7', second_motorcycle_view())
    assert perception.where('xq7', photos['motorcycle'], effort='careful')
    assert not perception.where('cat', photos['coffee'], effort='careful')
    together = perception.where('mug', photos['coffee'], effort='careful')[0]
    perception.configure(perception.settings.updated({'second_opinion': False}))
    assert together.score > perception.where('mug', photos['coffee'], effort='careful')[0].score
