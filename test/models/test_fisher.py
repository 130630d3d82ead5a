import numpy as np
import pytest
from skimage.feature import fisher_vector
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from novelty_perception.models.fisher import SKETCH_LENGTH, FisherEncoder, Vocabulary, sketch
from novelty_perception.vectors import unit

GAUSSIANS, COMPONENTS = 6, 5
BOX = np.array([0.1, 0.2, 0.7, 0.8], np.float32)
CELLS = [(0, 0, 1, 1), (0, 0, 0.5, 0.5), (0.5, 0, 1, 0.5), (0, 0.5, 0.5, 1), (0.5, 0.5, 1, 1),
         (0, 0, 1, 1 / 3), (0, 1 / 3, 1, 2 / 3), (0, 2 / 3, 1, 1)]


@pytest.fixture(scope='module')
def image():
    """Its encoder, and a function from a cell of BOX to scikit-image's gradients (2, K, d) for it."""
    random = np.random.default_rng(0)
    training = random.normal(size=(2000, 12))
    pca = PCA(COMPONENTS).fit(training)
    mixture = GaussianMixture(GAUSSIANS, covariance_type='diag', random_state=0).fit(pca.transform(training))
    arrays = pca.mean_, pca.components_.T, mixture.weights_, mixture.means_, mixture.covariances_
    descriptors, centres = random.normal(0.3, 1.3, (900, 12)), random.random((900, 2))

    def reference(cell):
        place = (centres - BOX[:2]) / (BOX[2:] - BOX[:2])
        inside = ((place >= cell[:2]) & (place < cell[2:])).all(axis=1)
        # scikit-image begins with gradients by the priors, and gives those by deviation the opposite sign.
        theirs = fisher_vector(pca.transform(descriptors[inside]), mixture)[GAUSSIANS:]
        return theirs.reshape(2, GAUSSIANS, COMPONENTS) * np.array([1, -1])[:, None, None]

    vocabulary = Vocabulary(*(array.astype(np.float32) for array in arrays))
    return FisherEncoder(vocabulary, descriptors.astype(np.float32), centres.astype(np.float32)), reference


def test_each_cell_of_the_pyramid_matches_scikit_image(image):
    encoder, reference = image
    expected = np.array([reference(cell) for cell in CELLS])
    assert np.abs(expected).mean() > 0.05
    assert np.allclose(encoder.gradients(BOX), expected, atol=5e-3)


def test_the_vector_is_the_hellinger_map_of_the_cells(image):
    encoder, reference = image
    cells = np.array([reference(cell).ravel() for cell in CELLS])
    expected = unit(np.sign(cells) * np.sqrt(np.abs(cells))).ravel() / np.sqrt(len(CELLS))
    assert np.linalg.norm(encoder.vector(BOX)) == pytest.approx(1, abs=1e-5)
    assert encoder.vector(BOX) @ expected > 0.9995


@pytest.mark.parametrize('box', [(0.5, 0.5, 0.5, 0.5), (2, 2, 3, 3)])
def test_a_box_with_no_descriptors_gives_zeros(image, box):
    assert not image[0].vector(np.array(box, np.float32)).any()


def test_the_sketch_keeps_inner_products():
    random = np.random.default_rng(0)
    shared = random.random(80 * SKETCH_LENGTH)  # all positive, which plain folding would exaggerate
    vectors = unit(np.array([share * shared + random.normal(size=len(shared)) for share in range(12)], np.float32))
    sketches = np.array([sketch(vector) for vector in vectors])
    assert sketches.shape == (12, SKETCH_LENGTH)
    assert np.abs(sketches @ sketches.T - vectors @ vectors.T).max() < 5 / np.sqrt(SKETCH_LENGTH)
