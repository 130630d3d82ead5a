import os
import subprocess
import sys
from pathlib import Path

# Nav2 has no wheels. Its navigator's default localizer, 'amcl', would publish an initial pose of (0, 0).
NAVIGATOR = """
TaskResult = None

class BasicNavigator:
    def waitUntilNav2Active(self, navigator='bt_navigator', localizer='amcl'):
        raise SystemExit(f'waiting for {localizer} and {navigator}')
"""


def test_it_first_waits_for_nav2_and_leaves_the_localizer_alone(tmp_path):
    (tmp_path / 'nav2_simple_commander').mkdir()
    (tmp_path / 'nav2_simple_commander/robot_navigator.py').write_text(NAVIGATOR)
    result = subprocess.run([sys.executable, Path(__file__).parents[2] / 'examples/find_with_nav2.py', 'mug'],
                            env=os.environ | {'PYTHONPATH': f'{tmp_path}:{os.environ["PYTHONPATH"]}'},
                            capture_output=True, text=True, timeout=60)
    assert result.stderr.splitlines()[-1] == 'waiting for bt_navigator and bt_navigator'
