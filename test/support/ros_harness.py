"""The node as its own process, and a probe that talks to it over DDS as any other node would."""

import itertools
import os
import signal
import subprocess
import time

import numpy as np
import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import ChangeState, GetState
from novelty_perception.msg import ClassifiedObject, ClassifiedObjects
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from novelty_perception.boxes import iou
from novelty_perception.ros.client import NoveltyClient, await_discovery
from support.image_messages import raw_fields

PATIENCE = 120  # seconds; generous, because only a failing test waits this long
_numbers = itertools.count(1)


def new_namespace():
    return f'/test_{os.getpid()}_{next(_numbers)}'


def new_header():
    return Header(stamp=rclpy.time.Time(seconds=next(_numbers), nanoseconds=7).to_msg(), frame_id='camera_optical')


def frame_of(bgr, encoding='rgb8', **layout):
    return Image(header=new_header(), **raw_fields(bgr, encoding, **layout))


def known(message):
    return [each for each in message.objects if each.verdict == ClassifiedObject.KNOWN]


def known_names(message):
    return {each.category for each in known(message)}


def overlap(first, second):
    return iou(np.array([first]), np.array([second]))[0, 0]


def write_parameters(folder, settings):
    # With the web off unless a test brings its own server, nothing can reach a real search service.
    defaults = {'store': str(folder / 'store'), 'max_rate': 0, 'web.enabled': 'web.commons_url' in settings,
                'language': 'light'}  # which starts faster; tests of SigLIP 2 ask for the default
    path = folder / 'parameters.yaml'
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump({'/**': {'ros__parameters': defaults | settings}}))
    return path


class RunningNode:
    """Starts `novelty_node`, or another `command` that starts it, and stops it on exit."""

    def __init__(self, folder, settings=None, *, environment=None, command=None, namespace=None, image='camera/raw',
                 remappings=None, stop_signal=signal.SIGTERM):
        self._stop_signal = stop_signal
        self.namespace = namespace or new_namespace()
        self.store = folder / 'store'
        self.image_topic = image
        parameters = write_parameters(folder, settings or {})
        self._log = folder / 'node.log'
        with self._log.open('w') as log:
            self.process = subprocess.Popen(
                command or ['novelty_node', '--ros-args', '-r', f'__ns:={self.namespace}', '-r', f'image:={image}',
                            *(word for pair in (remappings or {}).items() for word in ('-r', ':='.join(pair))),
                            '--params-file', str(parameters)],
                stdout=log, stderr=log, env=os.environ | (environment or {}))
        self.probe = rclpy.create_node('probe', namespace=self.namespace)
        self.client = NoveltyClient(self.probe, timeout=PATIENCE)
        self.results = self.listen(ClassifiedObjects, 'novelty/objects')
        self._diagnostics = self.listen(DiagnosticArray, '/diagnostics')
        self._camera = None
        self._clients = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(self._stop_signal)
        try:
            self.process.wait(20)
        finally:
            self.process.kill()
            self.probe.destroy_node()
            print(self.log)

    @property
    def log(self):
        return self._log.read_text()

    def listen(self, message_type, topic):
        """A list that collects the topic's messages whenever the probe spins."""
        messages = []
        self.probe.create_subscription(message_type, topic, messages.append, 100)
        return messages

    def wait_for(self, condition, nudge=None, period=1.0):
        """Spin until `condition()` is true and return its value, calling `nudge()` every `period` seconds."""
        deadline, next_nudge = time.monotonic() + PATIENCE, 0
        while not (value := condition()):
            assert self.process.poll() is None, 'the node exited'
            assert time.monotonic() < deadline, f'the wait timed out; diagnostics: {self._diagnostics[-1:]}'
            if nudge and time.monotonic() > next_nudge:
                nudge()
                next_nudge = time.monotonic() + period
            rclpy.spin_once(self.probe, timeout_sec=0.05)
        return value

    def spin_for(self, seconds, nudge=None, period=1.0):
        end = time.monotonic() + seconds
        self.wait_for(lambda: time.monotonic() > end, nudge, period)

    @property
    def camera(self):
        self._camera = self._camera or self.probe.create_publisher(Image, self.image_topic, 1)
        return self._camera

    def result_for(self, frame, messages=None):
        return next((each for each in (self.results if messages is None else messages)
                     if each.header == frame.header), None)

    def show(self, frame, publisher=None):
        """Publish a frame until its objects come back."""
        return self.wait_for(lambda: self.result_for(frame), lambda: (publisher or self.camera).publish(frame))

    def request(self, service_type, name, /, **fields):
        """Send a request, and return the future of its reply."""
        if name not in self._clients:
            self._clients[name] = self.probe.create_client(service_type, f'novelty/{name}')
            self.wait_for(lambda: await_discovery(self.probe, 'novelty', 5))
        self.wait_for(self._clients[name].service_is_ready)
        return self._clients[name].call_async(service_type.Request(**fields))

    def call(self, service_type, name, /, **fields):
        return self.wait_for(self.request(service_type, name, **fields).result)

    def set(self, key, value):
        return self.call(SetParameters, 'set_parameters',
                         parameters=[Parameter(key, value=value).to_parameter_msg()]).results[0]

    def change_state(self, transition):
        return self.call(ChangeState, 'change_state', transition=transition).success

    def state(self):
        return self.call(GetState, 'get_state').current_state.label

    def diagnosis(self, part, saying, nudge=None, period=1.0):
        """Wait for a new status of `part` whose message holds `saying`."""
        self._diagnostics.clear()
        return self.wait_for(lambda: next(
            (status for message in self._diagnostics for status in message.status
             if status.name == f'{self.namespace}/novelty: {part}' and saying in status.message), None), nudge, period)
