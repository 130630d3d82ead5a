"""The `novelty_node` process: start, spin, and leave promptly on a signal."""

import os
import signal
import sys
import traceback
from threading import Event, Thread
from typing import NoReturn

from novelty_perception.errors import ErrorCode, NoveltyError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def main() -> NoReturn:
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    try:
        status = _serve()
    except KeyboardInterrupt:
        status = 0
    except NoveltyError as error:
        print(error, file=sys.stderr)
        status = 2
    sys.stdout.flush()
    sys.stderr.flush()
    # A normal exit would wait for any thread that is stuck in a download. The store's writes are atomic.
    os._exit(status)


def _interrupt(*_: object) -> None:
    # Ctrl-C under `ros2 launch` arrives twice, and the second must not cut the shutdown short.
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _serve() -> int:
    """Returns only if the executor dies; a signal leaves through KeyboardInterrupt."""
    # Imported here, because importing takes seconds and a signal may come meanwhile.
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.logging import LoggingSeverity
    from rclpy.signals import SignalHandlerOptions

    from novelty_perception.ros.inputs.transport import prefer_large_sockets
    from novelty_perception.ros.node import NoveltyNode
    from novelty_perception.threads import serial_libraries

    prefer_large_sockets()
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # rclpy's classes for these are private
        cause = str(error).partition(', at ')[0].strip()
        raise NoveltyError(ErrorCode.INVALID_SETTING, f'ROS cannot start the node ({cause}).') from error
    node = NoveltyNode()
    # Slow work has threads of its own, and rclpy's multi-threaded executor burns CPU while it waits for them.
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    stopping, stopped = Event(), Event()

    def spin() -> None:
        try:
            # For the whole process, so that decoding and drawing start no thread pool either.
            with serial_libraries():
                node.autostart()
                while not stopping.is_set():
                    executor.spin_once()
        except Exception:
            traceback.print_exc()  # here, since the process may end as soon as `stopped` is set
        finally:
            stopped.set()

    # Off the main thread, which must hear a signal even while configuring downloads the model.
    Thread(target=spin, name='executor', daemon=True).start()
    try:
        stopped.wait()
    finally:
        node.cancel_work(timeout=0.7)
        stopping.set()
        executor.wake()
        # Executor.shutdown does not wait for a running callback, which must not lose its node.
        if stopped.wait(0.3):
            # A worker may still have a frame in hand, and its failure to publish that is no fault.
            node.get_logger().set_level(LoggingSeverity.FATAL)
            node.destroy_node()
            rclpy.shutdown()
    return 1
