import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.stage import base_pose, camera_on

from novelty_perception.space.upright import Upright, turned_boxes


def pose(roll=0.0, pitch=0.0, yaw=0.0):
    """Of an optical frame, in degrees: rolled anticlockwise as its picture shows it, and pitched up."""
    own = np.eye(4)
    own[:3, :3] = Rotation.from_euler('XZ', [pitch, roll], degrees=True).as_matrix()
    return camera_on(base_pose(yaw=np.radians(yaw))) @ own


@pytest.mark.parametrize('turns', range(4))
@pytest.mark.parametrize(('tilt', 'pitch'), [(0, 0), (12, -45), (-20, 25)])
def test_a_rolled_cameras_picture_is_turned_back(turns, tilt, pitch):
    assert Upright().turns(pose(90 * turns + tilt, pitch, yaw=130)) == -turns % 4


def test_a_camera_that_looks_straight_down_keeps_the_turn_that_it_had():
    upright = Upright()
    assert {upright.turns(pose(roll, -88)) for roll in range(0, 360, 20)} == {0}
    assert [upright.turns(one) for one in (pose(180), pose(90, -88), None)] == [2, 2, 2]


def test_a_map_whose_z_is_the_first_optical_axis_turns_nothing():
    upright, poses = Upright(), []
    for yaw in (*range(0, 100, 5), *range(100, 0, -5)):
        poses.append(np.eye(4))
        poses[-1][:3, :3] = Rotation.from_euler('y', yaw, degrees=True).as_matrix()
    assert set(map(upright.turns, poses)) == {0}


@pytest.mark.parametrize('turns', [1, 2, 3, -1])
def test_boxes_turn_with_their_image(turns):
    image = np.zeros((30, 50))
    image[4:11, 20:45] = 1
    rows, columns = np.nonzero(np.rot90(image, turns))
    assert turned_boxes(np.array([[20, 4, 45, 11]], np.float32), image.shape, turns).tolist() == [
        [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]
