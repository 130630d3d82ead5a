import numpy as np
import pytest
from scipy.spatial.distance import cdist

from novelty_perception.recognition.codebook import Codebook, squared_distances

CODEBOOK = Codebook(np.array([[0, 0], [10, 0]], np.float32), np.array([1, 8], np.float32),
                    chance=0.1, threshold=0.3, typical=0.6)


@pytest.mark.parametrize(('descriptor', 'reach', 'vote'), [
    ((0, 0), 0, 1),
    ((0, 0.75), 0.75, 1),
    ((0, 0.875), 0.875, 0.5),  # fading
    ((0, 1), 1, 0),
    ((3, 0), 0.875, 0.5),  # nearer the first word, but inside only the second's radius
    ((-6, 0), 2, 0),  # the rejection word
])
def test_a_vote_depends_on_the_distance_in_radii(descriptor, reach, vote):
    descriptors = np.array([descriptor], np.float32)
    assert CODEBOOK.reach(descriptors) == pytest.approx([reach], abs=1e-5)
    assert CODEBOOK.votes(descriptors) == pytest.approx([vote], abs=1e-4)


def test_an_image_with_no_descriptors_has_no_votes():
    assert CODEBOOK.votes(np.zeros((0, 2), np.float32)).shape == (0,)


def test_evidence_runs_from_the_background_to_a_typical_example():
    assert CODEBOOK.evidence(np.array([0.1, 0.35, 0.6])) == pytest.approx([0, 0.5, 1])


def test_the_score_is_a_half_at_the_threshold():
    assert [CODEBOOK.score(share) for share in (0, 0.15, 0.3, 1)] == pytest.approx([0, 0.25, 0.5, 1])


def test_distances_match_scipy_and_a_word_accepts_itself_despite_rounding():
    words = np.random.default_rng(0).normal(size=(50, 128)).astype(np.float32)
    assert np.allclose(squared_distances(words[:7], words), cdist(words[:7], words, 'sqeuclidean'), atol=1e-3)
    assert (Codebook(words, np.ones(50, np.float32), 0, 0.5, 1).votes(words) == 1).all()
