import pytest
from support.fleet_robots import Robot


@pytest.fixture
def robots(tmp_path):
    return [Robot(tmp_path / name) for name in 'abc']
