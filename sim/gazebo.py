"""Real Gazebo, headless and on loopback, relayed to ROS."""

import math
import os
import signal
import subprocess
import sys
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sim.world import MODELS, SIM, Placed, model_name, write_world

INSTALLATION = Path(os.environ.get('NOVELTY_GAZEBO', SIM.parent / '.env' / 'gazebo'))  # `scripts/sim --setup` fills it
ENDS_WITH_US = ('setpriv', '--pdeathsig', 'KILL')  # so that a killed tour leaves nothing running


class Gazebo:
    """Runs the room with these objects for the length of a `with` block. Its logs go into `folder`."""

    def __init__(self, folder: Path, objects: Sequence[Placed], faults: int | None = None) -> None:
        """`faults` seeds the noise of the depth and the drift of localisation; without it there are none."""
        self._folder, self._processes, self._faults = folder, {}, '' if faults is None else str(faults)
        folder.mkdir(parents=True, exist_ok=True)
        write_world(folder / 'world.sdf', objects)
        self._environment = {key: value for key, value in os.environ.items()
                             if key != 'PYTHONPATH' and not key.startswith('GZ_')} | {
            'PATH': f'{INSTALLATION / "bin"}{os.pathsep}{os.environ["PATH"]}',
            'OGRE2_RESOURCE_PATH': str(INSTALLATION / 'lib' / 'OGRE-Next'), 'GZ_SIM_RESOURCE_PATH': str(MODELS),
            'GZ_IP': '127.0.0.1', 'GZ_PARTITION': uuid.uuid4().hex, 'GZ_HOMEDIR': str(folder.resolve()),
            'FASTRTPS_DEFAULT_PROFILES_FILE': str(SIM.parent / 'config' / 'large_frames.xml')}  # as for the bridge

    def __enter__(self) -> 'Gazebo':
        self._start('gazebo', 'gz', 'sim', '-s', '-r', '--headless-rendering', str(self._folder / 'world.sdf'))
        self._start('relay', 'python', '-P', str(SIM / 'relay.py'), self._faults, *filter(None, sys.path),
                    str(SIM.parent))
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes.values():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # neither has anything to save
            process.wait()

    def check(self) -> None:
        for name, process in self._processes.items():
            if process.poll() is not None:
                log = (self._folder / f'{name}.log').read_text()
                raise RuntimeError(f'The {name} process has ended:\n{log[-2000:]}')

    def move(self, name: str, position: Sequence[float], yaw: float = 0.0) -> None:
        """An object, or the `robot`."""
        x, y, z = position
        request = (f'name: "{name if name == "robot" else model_name(name)}" position: {{x: {x}, y: {y}, z: {z}}} '
                   f'orientation: {{z: {math.sin(yaw / 2)}, w: {math.cos(yaw / 2)}}}')
        reply = subprocess.run(
            ['gz', 'service', '-s', '/world/room/set_pose', '--reqtype', 'gz.msgs.Pose', '--reptype', 'gz.msgs.Boolean',
             '--timeout', '20000', '-r', request],
            env=self._environment, capture_output=True, text=True, check=True)
        if 'data: true' not in reply.stdout:
            raise RuntimeError(f'Gazebo did not move {name}: {reply.stdout}{reply.stderr}')

    def _start(self, name: str, *command: str) -> None:
        with (self._folder / f'{name}.log').open('w') as log:
            self._processes[name] = subprocess.Popen([*ENDS_WITH_US, *command], stdout=log, stderr=log,
                                                     env=self._environment, start_new_session=True)
