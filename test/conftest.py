import os
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / 'shared' / 'data'


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Lets `-m` select tests by what they need from outside the checkout."""
    for item in items:
        for fixture in {'data', 'bridge'}.intersection(item.fixturenames):
            item.add_marker(fixture)


@pytest.fixture(scope='session')
def data():
    """The folder of real photos and recordings that lies beside the checkout."""
    if not SHARED_DATA.is_dir():
        reason = 'needs the test data in ../shared/data'
        pytest.fail(reason) if os.environ.get('CI') else pytest.skip(reason)
    return SHARED_DATA


@pytest.fixture(autouse=True)
def private_default_store(tmp_path, monkeypatch):
    """No test may touch the user's own default store."""
    monkeypatch.setenv('XDG_DATA_HOME', str(tmp_path / 'data-home'))


@pytest.fixture(scope='session')
def siglip2():
    """The real model, fetched and converted."""
    from novelty_perception.models.siglip2 import Siglip2
    from novelty_perception.models.weights import SIGLIP2, SIGLIP2_TOKENIZER

    return Siglip2(SIGLIP2.fetched(), SIGLIP2_TOKENIZER.fetched())


@pytest.fixture(scope='session')
def props():
    """Photos for the cards of support.stage."""
    from novelty_perception.demo_photos import demo_photos

    photos = demo_photos()
    return {'mug': photos['coffee'][:, 60:520], 'cat': photos['cat'], 'motorcycle': photos['motorcycle']}
