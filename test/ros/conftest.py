import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from novelty_perception.demo_photos import demo_photos, second_motorcycle_view

if not find_spec('rclpy') and not os.environ.get('CI'):
    collect_ignore_glob = ['test_*.py']


@pytest.fixture(scope='session', autouse=True)
def ros():
    """ROS on this machine alone, in a domain apart from any robot's."""
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('ROS_AUTOMATIC_DISCOVERY_RANGE', 'LOCALHOST')
        patch.delenv('ROS_STATIC_PEERS', raising=False)
        patch.delenv('ROS_DISCOVERY_SERVER', raising=False)
        patch.setenv('ROS_DOMAIN_ID', str(50 + os.getpid() % 50))
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        # This process is the camera, and its frames would overrun the default shared memory. The first ROS node
        # reads the profile, so the nodes under test keep the default.
        with pytest.MonkeyPatch.context() as camera:
            camera.setenv('FASTRTPS_DEFAULT_PROFILES_FILE', str(Path(__file__).parents[2] / 'config/large_frames.xml'))
            keeper = rclpy.create_node('keeper')
        yield
        keeper.destroy_node()
        rclpy.shutdown()


@pytest.fixture(scope='session')
def photos():
    """The demo photos, cut to even sides so that every encoding can hold them."""
    return {name: photo[:photo.shape[0] // 2 * 2, :photo.shape[1] // 2 * 2] for name, photo in demo_photos().items()}


@pytest.fixture(scope='session')
def motorcycle_store(tmp_path_factory):
    """A store that knows the demo's motorcycle from another view. Tests must not change it."""
    from novelty_perception.api import Perception
    from novelty_perception.settings import Settings

    folder = tmp_path_factory.mktemp('motorcycle_store')
    Perception(Settings(store=str(folder))).learn('motorcycle', [second_motorcycle_view()])
    return str(folder)


@pytest.fixture
def mug_store(tmp_path):
    """Settings for a store that knows the starter set's mugs and cats."""
    from novelty_perception.api import STARTER_SET

    (tmp_path / 'store').mkdir()
    for name in ('mug', 'cat'):
        shutil.copy(STARTER_SET / f'{name}.category', tmp_path / 'store')
    return {'store': str(tmp_path / 'store')}
