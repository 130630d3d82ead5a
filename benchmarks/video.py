"""The node on a video published at 30 Hz over DDS. Run it with `scripts/run python -m benchmarks.video`."""

import argparse
import array
import multiprocessing
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from novelty_perception.msg import ClassifiedObjects
from sensor_msgs.msg import Image

from benchmarks.data import DATA
from benchmarks.report import print_table
from novelty_perception.api import Perception
from novelty_perception.boxes import iou
from novelty_perception.ros.conversions import box_corners
from novelty_perception.settings import Settings

_RATE = 30
_WARM_UP = 3 * _RATE  # frames
_LOOP_PERIOD = 0.05


class Run:
    """Plays the video forwards and backwards, and notes what comes back."""

    def __init__(self, video: list[np.ndarray]) -> None:
        self.video = video
        self.sent: list[float] = []  # when each frame was published
        self.delays: dict[int, float] = {}  # by frame number
        self.boxes: dict[int, list[tuple[int, tuple[float, ...]]]] = {}  # verdicts and boxes of the first frames
        self.ages: list[float] = []
        self.node = rclpy.create_node('player')
        self._camera = self.node.create_publisher(Image, 'image', 1)
        self.node.create_subscription(ClassifiedObjects, 'novelty/objects', self._on_objects, 10)
        self.node.create_subscription(DiagnosticArray, '/diagnostics', self._on_diagnostics, 10)
        self._messages = [Image(height=frame.shape[0], width=frame.shape[1], encoding='bgr8', step=3 * frame.shape[1],
                                data=array.array('B', frame.tobytes())) for frame in video]

    def place(self, number: int) -> int:
        last = len(self.video) - 1
        return last - abs(number % (2 * last) - last)

    def spin_until(self, done: Callable[[], object]) -> None:
        while not done():
            rclpy.spin_once(self.node, timeout_sec=0.1)

    def wait_for_node(self) -> None:
        self.spin_until(self._camera.get_subscription_count)

    def play(self, frames: int) -> None:
        end = len(self.sent) + frames
        timer = self.node.create_timer(1 / _RATE, self._publish)
        self.spin_until(lambda: len(self.sent) >= end)
        self.node.destroy_timer(timer)

    def _publish(self) -> None:
        message = self._messages[self.place(len(self.sent))]
        message.header.stamp.sec = len(self.sent)
        self.sent.append(time.monotonic())
        self._camera.publish(message)

    def _on_objects(self, message: ClassifiedObjects) -> None:
        number = message.header.stamp.sec
        self.delays[number] = time.monotonic() - self.sent[number]
        if number < _WARM_UP + len(self.video):
            self.boxes[number] = [(each.verdict, box_corners(each.box)) for each in message.objects]

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        self.ages += [float(entry.value) for status in message.status for entry in status.values
                      if entry.key == 'oldest verdict in seconds']


def _control_loop(stop: object, lateness: object) -> None:
    """Wakes at 20 Hz for a millisecond's work, and reports how late each wake-up was."""
    late, due = [], time.monotonic()
    while not stop.is_set():
        due += _LOOP_PERIOD
        time.sleep(max(0, due - time.monotonic()))
        late.append(time.monotonic() - due)
        sum(range(50_000))
    lateness.put(late)


@contextmanager
def _beside_a_control_loop(result: list[float]) -> Iterator[None]:
    context = multiprocessing.get_context('fork')
    stop, lateness = context.Event(), context.Queue()
    context.Process(target=_control_loop, args=(stop, lateness), daemon=True).start()
    yield
    stop.set()
    result += lateness.get()


def cpu_seconds(process: int) -> float:
    fields = Path(f'/proc/{process}/stat').read_text().rpartition(')')[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf('SC_CLK_TCK')


def megabytes(process: int) -> float:
    return int(Path(f'/proc/{process}/statm').read_text().split()[1]) * os.sysconf('SC_PAGE_SIZE') / 1e6


def _overlaps(run: Run, perception: Perception) -> tuple[list[float], list[float]]:
    """Each tracked box's best IoU with a fresh detection of its frame: Known and Unknown objects, and all boxes."""
    named, every = [], []
    for number in [number for number in run.boxes if number >= _WARM_UP][::4]:
        fresh = np.array([one.box for one in perception.detect(run.video[run.place(number)])]).reshape(-1, 4)
        for verdict, box in run.boxes[number]:
            every.append(float(iou(np.array([box]), fresh).max(initial=0)))
            named += every[-1:] * bool(verdict)
    return named, every


def measure(video: list[np.ndarray], seconds: int, threads: int) -> dict[str, str]:
    with TemporaryDirectory() as store:
        perception = Perception(Settings(store=store))
        perception.import_starter()
        node = subprocess.Popen(['novelty_node', '--ros-args', '-p', f'store:={store}', '-p', f'threads:={threads}'])
        run, alone, beside, memory = Run(video), [], [], []
        try:
            run.wait_for_node()
            run.play(_WARM_UP)
            with _beside_a_control_loop(beside):
                busy = cpu_seconds(node.pid)
                for _ in range(10):
                    run.play(seconds * _RATE // 10)
                    memory.append(megabytes(node.pid))
                busy = (cpu_seconds(node.pid) - busy) / seconds
            time.sleep(1)
            with _beside_a_control_loop(alone):
                idle = cpu_seconds(node.pid)
                time.sleep(5)
                idle = (cpu_seconds(node.pid) - idle) / 5
        finally:
            node.terminate()
            node.wait()
            run.node.destroy_node()
        named, every = _overlaps(run, perception)
    delays = 1000 * np.array([delay for number, delay in run.delays.items() if number >= _WARM_UP])
    return {
        'Results a second': f'{len(delays) / (run.sent[-1] - run.sent[_WARM_UP]):.1f}',
        'Delay in ms: median, 95%': f'{np.median(delays):.0f}, {np.quantile(delays, 0.95):.0f}',
        'Oldest verdict in s': f'{max(run.ages):.2f}',
        'Median IoU with a fresh detection: Known and Unknown, all': f'{np.median(named):.2f}, {np.median(every):.2f}',
        'Memory in MB, at each tenth of the run': ' '.join(f'{value:.0f}' for value in memory),
        'Cores used: with frames, without': f'{busy:.2f}, {idle:.3f}',
        'Lateness of a 20 Hz loop in ms, 99% and worst: beside frames': _tail(beside),
        'The same with no frames': _tail(alone)}


def _tail(lateness: list[float]) -> str:
    return f'{1000 * np.quantile(lateness, 0.99):.1f}, {1000 * max(lateness):.1f}'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--seconds', type=int, default=30)
    parser.add_argument('--threads', type=int, nargs='+', default=[2, 1])
    arguments = parser.parse_args()
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE='LOCALHOST', ROS_DOMAIN_ID=str(1 + os.getpid() % 100))
    rclpy.init()
    capture = cv2.VideoCapture(str(DATA / 'video' / 'redkitchen.mp4'))
    video = [capture.read()[1] for _ in range(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))]
    results = [measure(video, arguments.seconds, threads) for threads in arguments.threads]
    print_table(f'{arguments.seconds} s of video at {_RATE} Hz', ['', *(f'threads: {n}' for n in arguments.threads)],
                [(key, *(result[key] for result in results)) for key in results[0]])


if __name__ == '__main__':
    main()
