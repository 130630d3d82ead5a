"""Teaching by a box, masks, shapes, the inventory and a goal's demands, on a running node."""

import numpy as np
import pytest
from support.rgbd_camera import RgbdCamera
from support.ros_harness import RunningNode, known_names
from support.stage import Card
from vision_msgs.msg import Detection3DArray

from novelty_perception.errors import ErrorCode
from novelty_perception.ros.conversions import box_corners
from novelty_perception.ros.memory_messages import xyz

MUG, CAT = (1.6, -0.35, 1.0), (1.6, 0.45, 1.0)


@pytest.fixture
def robot(tmp_path, mug_store, props):
    """A node whose camera shows a mug and a cat four times a second, whenever the probe spins."""
    with RunningNode(tmp_path, mug_store) as node:
        node.rgbd = RgbdCamera(node, [Card(props['mug'], MUG), Card(props['cat'], CAT)])
        node.probe.create_timer(0.25, node.rgbd.tick)
        node.wait_for(lambda: node.results and all(
            any(one.has_position for one in node.client.where_is(name, 0).instances) for name in ('mug', 'cat')))
        yield node


def test_a_box_in_the_frame_teaches_an_instance_which_can_then_be_grasped(robot):
    mug = next(one for one in robot.results[-1].objects if one.category == 'mug')
    category = robot.client.learn('my mug', boxes=[box_corners(mug.box)], instance=True)
    assert (category.instance, category.parent) == (True, 'mug')
    robot.wait_for(lambda: 'my mug' in known_names(robot.results[-1]))
    assert [one.category for one in robot.client.where_is('mug', 0).instances] == ['my mug']

    found, = robot.client.segment('my mug')
    mask, points = np.reshape(found.mask.data, (360, 480)), np.frombuffer(found.points.data, '<f4').reshape(-1, 3)
    assert found.points.header.frame_id == 'map' and 0.8 < len(points) / (mask > 0).sum() <= 1
    assert np.abs(points - MUG).max(axis=0) == pytest.approx((0, 0.15, 0.15), abs=0.11)
    assert abs(found.pose.pose.orientation.z) == pytest.approx(0.5**0.5, abs=0.03)  # the card's long side runs along y
    assert {'my mug', 'cat'} <= {one.object.category for one in robot.client.segment()}
    boxes = robot.listen(Detection3DArray, 'novelty/detections_3d')
    one = robot.wait_for(lambda: boxes)[-1].detections[0]
    assert abs(one.bbox.center.orientation.z) > 0.6 and min(one.results[0].pose.covariance[[0, 7, 14, 35]]) > 0


def test_naming_a_known_thing_makes_an_instance_of_its_category(robot):
    category = robot.client.name_object(robot.client.where_is('cat', 0).instances[0].id, 'Chelsea')
    assert (category.instance, category.parent) == (True, 'cat')
    assert [one.category for one in robot.client.where_is('cat', 0).instances] == ['Chelsea']


def test_the_inventory_and_a_goals_demands(robot):
    things, route = robot.client.inventory(CAT[:2], 0.2, pictures=True)
    assert things[0].category == 'cat' and things[0].picture and route.tolist() == [[0, 0, 0]]
    assert robot.client.where_is('mug', 60).frames_examined == 0
    assert robot.client.where_is('mug', 60, careful=True).frames_examined >= 1
    assert robot.client.where_is('the mug near the cat', 60, live=True).instances[0].seen_now
    assert robot.client.where_is('mug', 3, all_instances=True).frames_examined >= 2

    robot.rgbd.pose = (0, 5, 0)
    robot.wait_for(lambda: robot.client.where_is('mug', 0, max_age=2).error_code == ErrorCode.NOT_FOUND)
    result = robot.client.where_is('mug', 1, live=True)
    miss = result.near_misses[0]
    assert not result.instances and miss.shortfall.startswith('It was last seen') and miss.has_goal
    assert xyz(miss.position.point) == pytest.approx(MUG, abs=0.1)
