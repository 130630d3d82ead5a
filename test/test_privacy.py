"""With the models cached and the web off, no route into the package connects to anything or writes an identifier.

Each program runs in a network namespace with only loopback, where the kernel counts the attempts to reach elsewhere.
"""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from novelty_perception.models.siglip2 import cache_folder
from novelty_perception.models.weights import weights_file

ISOLATED = ['unshare', '--map-root-user', '--net']
# Nothing else is passed on: ONNX Runtime is silent anyway under variables such as CI.
INHERITED = ('PATH', 'PYTHONPATH', 'LD_LIBRARY_PATH', 'AMENT_PREFIX_PATH', 'RMW_IMPLEMENTATION')
NOVELTY = ['-m', 'novelty_perception.cli', '--set', 'web.enabled=false']
LIBRARY = """
from novelty_perception.api import Perception
from novelty_perception.demo_photos import demo_photos
from novelty_perception.settings import Settings

perception, cat = Perception(Settings(store='store')), demo_photos()['cat']
perception.learn('cat', [cat])
assert perception.detect(cat) and perception.where('Katze', cat)
"""


@pytest.fixture
def traces(tmp_path, siglip2):
    """Runs Python, and returns how often it found no route and the files that it left in its home and in TMPDIR."""
    if not shutil.which('unshare') or subprocess.run([*ISOLATED, 'true'], capture_output=True).returncode:
        pytest.skip('needs network namespaces')
    weights_file()
    home = tmp_path / 'home'
    (home / '.cache').mkdir(parents=True)
    (home / '.cache/novelty_perception').symlink_to(cache_folder())  # the converted SigLIP 2
    environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
    environment |= {'HOME': str(home), 'TMPDIR': str(home), 'HF_HUB_CACHE': HF_HUB_CACHE, 'ROS_HOME': str(tmp_path),
                    'XDG_DATA_HOME': str(tmp_path), 'PYTHONPATH': os.pathsep.join(
                        filter(None, [str(Path(__file__).parents[1]), environment.get('PYTHONPATH')]))}

    def run(*arguments, loopback=False):
        script = 'ip link set lo up && ' * loopback + '"$@" && cat /proc/net/snmp > snmp'
        result = subprocess.run([*ISOLATED, 'sh', '-c', script, 'sh', sys.executable, *arguments], cwd=tmp_path,
                                env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        names, values = (line.split() for line in (tmp_path / 'snmp').read_text().splitlines()[:2])
        return (int(values[names.index('OutNoRoutes')]),
                [str(path.relative_to(home)) for path in home.rglob('*') if path.is_file()])

    return run


def test_a_connection_and_a_file_would_be_noticed(traces):
    program = """
import pathlib, socket
socket.socket().connect_ex(('127.0.0.1', 9))  # loopback is down
(pathlib.Path.home() / 'id').touch()
"""
    assert traces('-c', program) == (1, ['id'])


@pytest.mark.parametrize('arguments', [['-c', LIBRARY], [*NOVELTY, 'doctor'], [*NOVELTY, 'demo']],
                         ids=['library', 'doctor', 'command'])
def test_a_run_leaves_no_trace(traces, arguments):
    assert traces(*arguments) == (0, [])


@pytest.mark.skipif(not (find_spec('rclpy') and shutil.which('ip')), reason='needs ROS and the ip command')
def test_the_node_leaves_no_trace(traces):
    # The node is started before the package is imported, which would hand it variables that turn telemetry off.
    program = """
import os, subprocess
os.environ['ROS_AUTOMATIC_DISCOVERY_RANGE'] = 'LOCALHOST'
node = subprocess.Popen(['novelty_node', '--ros-args', '-p', 'web.enabled:=false'])
try:
    from novelty_perception.demo_photos import demo_photos
    from novelty_perception.ros.client import NoveltyClient
    NoveltyClient(timeout=120).learn('motorcycle', [demo_photos()['motorcycle']])
finally:
    node.terminate()
    node.wait()
"""
    assert traces('-c', program, loopback=True) == (0, [])


def test_libraries_that_the_host_imported_first_are_told_too(traces):
    traces('-c', """
from unittest.mock import Mock
import onnxruntime
from huggingface_hub import constants

onnxruntime.disable_telemetry_events = Mock(wraps=onnxruntime.disable_telemetry_events)
assert not constants.HF_HUB_DISABLE_TELEMETRY
import novelty_perception.api
assert onnxruntime.disable_telemetry_events.called and constants.HF_HUB_DISABLE_TELEMETRY
""")
