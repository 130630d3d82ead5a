"""scripts/install-dependencies, with a pip that prints what it is asked for instead of installing it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / 'scripts/install-dependencies'
PIP = """
import sys
print(open(sys.argv[sys.argv.index('--requirement') + 1]).read() if 'install' in sys.argv else 'numpy==1.26.4')
"""


@pytest.fixture
def install(tmp_path):
    (tmp_path / 'pip.py').write_text(PIP)
    (tmp_path / 'bin').mkdir()
    (tmp_path / 'bin/python').write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (tmp_path / 'bin/python').chmod(0o755)
    return lambda distro='jazzy': subprocess.run([SCRIPT], capture_output=True, text=True, env=os.environ | {
        'VIRTUAL_ENV': str(tmp_path), 'PYTHONPATH': str(tmp_path), 'ROS_DISTRO': distro})


@pytest.mark.parametrize(('installed', 'module', 'is_wanted'), [
    ('onnxruntime_gpu', 'onnxruntime', False), ('onnxruntime_extensions', 'onnxruntime_extensions', True)])
def test_another_build_of_onnx_runtime_is_kept(install, tmp_path, installed, module, is_wanted):
    record = tmp_path / f'{installed}-1.20.dist-info'
    record.mkdir()
    (record / 'METADATA').write_text(f'Name: {installed}\nVersion: 1.20\n')
    (record / 'top_level.txt').write_text(module)
    wanted = install().stdout
    assert 'onnx>=' in wanted and ('onnxruntime>=' in wanted) == is_wanted


def test_humble_is_refused_before_anything_is_installed(install):
    result = install('humble')
    assert (result.returncode, result.stdout) == (2, '') and 'Python 3.11' in result.stderr
