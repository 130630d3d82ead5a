import pytest

from novelty_perception.api import Perception
from novelty_perception.settings import Settings


@pytest.fixture
def perception(tmp_path):
    """It knows the starter set's mugs and cats, and no motorcycle."""
    perception = Perception(Settings(store=str(tmp_path / 'store')).updated({'web.enabled': False}))
    for name in set(perception.import_starter()) - {'mug', 'cat', 'bicycle'}:
        perception.forget(name)
    return perception
