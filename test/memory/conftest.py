import pytest
from support.scripted import ScriptedPerception

from novelty_perception.api import Perception
from novelty_perception.settings import Settings


@pytest.fixture
def perception(tmp_path):
    """The real model. It knows the starter set's mugs and cats, and no motorcycle."""
    perception = Perception(Settings(store=str(tmp_path / 'store')).updated({'web.enabled': False}))
    for name in set(perception.import_starter()) - {'mug', 'cat', 'bicycle'}:
        perception.forget(name)
    return perception


@pytest.fixture
def scripted(tmp_path):
    """No model. It knows mugs, bowls, cats and chairs."""
    return ScriptedPerception(tmp_path / 'scripted')
