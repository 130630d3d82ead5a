"""The node's poses where TF has a gap, stops, or jumps back."""

import time

import pytest
import rclpy
from support.rgbd_camera import transform
from support.ros_harness import PATIENCE, new_namespace
from support.stage import base_pose
from tf2_msgs.msg import TFMessage

from novelty_perception.errors import NoveltyError
from novelty_perception.ros.inputs.transforms import Transforms
from novelty_perception.space.links import LONGEST_GAP


class Robot:
    """Publishes TF on a topic of its own, and reads it as the node does."""

    def __init__(self):
        self.node = rclpy.create_node('robot', namespace=new_namespace(),
                                      cli_args=['--ros-args', '-r', '/tf:=tf', '-r', '/tf_static:=tf_static'])
        self.transforms = Transforms(self.node)
        self._publisher, self._sent = self.node.create_publisher(TFMessage, 'tf', 10), 0

    def send(self, seconds, x, child='base'):
        """Returns once it has arrived, which a new frame in the same message shows."""
        self._sent += 1
        receipt, deadline = f'receipt_{self._sent}', time.monotonic() + PATIENCE
        message = TFMessage(transforms=[transform('map', frame, base_pose(x), seconds) for frame in (child, receipt)])
        while receipt not in self.transforms.parents():
            assert time.monotonic() < deadline
            self._publisher.publish(message)
            rclpy.spin_once(self.node, timeout_sec=0.05)

    def x_at(self, seconds):
        return self.transforms.pose('base', 'map', round(seconds * 1e9))[0, 3]


@pytest.fixture
def robot():
    robot = Robot()
    yield robot
    robot.node.destroy_node()


def test_a_long_gap_is_bridged_only_if_the_link_has_hardly_moved(robot):
    for seconds, x in ((100, 0), (100.5, 1), (104, 3), (107, 3.02)):
        robot.send(seconds, x)
    assert [robot.x_at(seconds) for seconds in (100.25, 104, 105.5)] == pytest.approx([0.5, 3, 3.01])
    with pytest.raises(NoveltyError, match="'base' is not known.*over 1 s"):
        robot.x_at(103.5)


def test_a_frame_with_no_stamp_gets_no_pose_once_tf_has_stopped(robot):
    robot.send(100, 2)
    assert robot.x_at(0) == 2
    time.sleep(LONGEST_GAP + 0.1)
    with pytest.raises(NoveltyError, match="'base' is not known.*over 1 s"):
        robot.x_at(0)


def test_only_the_cameras_own_links_start_the_buffer_afresh_when_they_jump_back(robot):
    robot.send(100, 1)
    assert robot.x_at(100) == 1
    for seconds in (100, 40):
        robot.send(seconds, 9, 'arm')
    assert robot.x_at(100) == 1
    robot.send(40, 2)
    assert (robot.x_at(40), robot.x_at(0)) == (2, 2)
