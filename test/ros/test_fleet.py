import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

NAMESPACE = ('unshare', '--net', '--map-root-user')
LEASE = 22  # seconds, after which DDS has given a silent participant up


def test_three_robots_share_over_a_lossy_network_and_through_a_partition(tmp_path):
    if not (shutil.which('ip')
            and os.access('/dev/net/tun', os.W_OK)) or subprocess.run([*NAMESPACE, 'true']).returncode:
        reason = 'needs network namespaces, /dev/net/tun and the ip command'
        pytest.fail(reason) if os.environ.get('CI') else pytest.skip(reason)
    result = subprocess.run([*NAMESPACE, sys.executable, '-P', '-m', 'support.fleet_scenario', tmp_path, str(LEASE)],
                            text=True,
                            capture_output=True,
                            env=os.environ | {'PYTHONPATH': f'{os.environ["PYTHONPATH"]}:{Path(__file__).parents[1]}'})
    print(result.stdout, *(path.read_text() for path in tmp_path.glob('*.log')))
    assert result.returncode == 0, result.stderr
