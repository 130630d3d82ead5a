import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from novelty_perception.errors import NoveltyError
from novelty_perception.settings import Settings
from novelty_perception.space.camera_axes import CameraAxes


def body(roll=0, pitch=0, yaw=0, x=0.0):
    """Degrees; a positive pitch looks down."""
    pose = np.eye(4)
    pose[:3, :3], pose[0, 3] = Rotation.from_euler('xyz', (roll, pitch, yaw), degrees=True).as_matrix(), x
    return pose


def optical(**mount):
    return body(**mount) @ body(roll=-90, yaw=-90)


class Tree:
    """Links are child=(parent, pose). Those from the map move, unless the tree is `fixed`."""

    def __init__(self, fixed=False, **links):
        self.links, self._fixed = links, fixed

    def parents(self):
        return {child: parent for child, (parent, _) in self.links.items()}

    def latest(self, frame, reference):
        (root, pose), (other_root, other) = self._rooted(frame), self._rooted(reference)
        return np.linalg.inv(other) @ pose if root == other_root else None

    def is_static(self, frame, reference):
        return self._fixed or reference != 'map'

    def _rooted(self, frame):
        pose = np.eye(4)
        while frame in self.links:
            frame, link = self.links[frame]
            pose = link @ pose
        return frame, pose


def robot(**links):
    return Tree(base_link=('map', body(yaw=70)), **links)


def axes(tree, frame, **settings):
    try:
        return CameraAxes(tree).of(frame, Settings(**settings))
    except NoveltyError as error:
        assert frame in str(error) and 'camera_axes' in str(error)
        return None


MOUNTS = [{}, {'pitch': 30}, {'pitch': -30}, {'yaw': 90}, {'yaw': 180, 'pitch': 45}, {'roll': 90}, {'roll': -90},
          {'roll': 90, 'pitch': 20}, {'roll': 180}, {'pitch': 90}, {'pitch': 90, 'yaw': 90}]


@pytest.mark.parametrize('mount', MOUNTS, ids=str)
@pytest.mark.parametrize('frame', ['camera_optical_frame', 'camera'])
def test_an_optical_frame_on_any_mount(frame, mount):
    assert axes(robot(**{frame: ('base_link', optical(**mount))}), frame) == 'optical'


@pytest.mark.parametrize('mount', [*MOUNTS, {'pitch': -90}], ids=str)
def test_a_description_with_both_frames_settles_any_mount(mount):
    tree = robot(camera_link=('base_link', body(**mount)), sensor=('camera_link', body()),
                 rgb=('camera_link', optical()), rgb_optical=('camera_link', optical(x=0.02)))
    assert [axes(tree, frame) for frame in ('camera_link', 'sensor', 'rgb', 'rgb_optical')] == [
        'body', 'body', 'optical', 'optical']


@pytest.mark.parametrize(('frame', 'pose', 'expected'), [
    ('camera_link', body(), 'body'), ('camera_link', body(pitch=60, yaw=180), 'body'),
    ('robot/camera_link/rgbd', body(pitch=-20), 'body'), ('camera', body(pitch=45, yaw=90), 'body'),
    ('camera_link', optical(pitch=15), 'optical'), ('camera_link', optical(pitch=90), 'optical'),
    ('camera', body(pitch=60), None),  # or on its side, looking 30 degrees up
    ('camera_link', body(pitch=90), None), ('camera_link', body(roll=90), None), ('camera_link', body(roll=-90), None),
    ('camera_link', body(roll=180), None),
    ('camera_optical', body(pitch=15), None)])  # its turn was forgotten, or it watches the ceiling
def test_a_lone_frame_on_a_robot(frame, pose, expected):
    assert axes(robot(**{frame: ('base_link', pose)}), frame) == expected


def test_another_cameras_optical_frame_and_a_forgotten_turn_are_no_evidence():
    tree = robot(camera=('base_link', optical(roll=90)), far_link=('camera', body(x=0.5)),
                 far_optical=('far_link', optical()), gazebo_link=('base_link', body(x=2)),
                 gazebo_optical=('gazebo_link', body()))
    assert (axes(tree, 'camera'), axes(tree, 'gazebo_link')) == ('optical', 'body')


def test_a_map_that_is_not_level():
    first_view = body(roll=5, yaw=3)  # visual odometry starts at the camera's first pose, so z is not up
    for frame in ('camera', 'camera_optical'):
        tree = Tree(**{frame: ('map', first_view)})
        assert axes(tree, frame) == axes(tree, frame, base_frame=frame) == 'optical'
    for pose, expected in [(optical(pitch=10), 'optical'), (body(pitch=10), 'body')]:
        assert axes(Tree(base_link=('map', body(roll=90)), camera=('base_link', pose)), 'camera') == expected


def test_a_camera_with_no_robot():
    assert axes(Tree(fixed=True, camera_link=('map', body(pitch=30))), 'camera_link') == 'body'
    assert axes(Tree(fixed=True, camera=('map', optical(pitch=30))), 'camera') == 'optical'
    assert axes(Tree(fixed=True, camera=('map', body())), 'camera') is None
    assert [axes(Tree(), frame, map_frame=frame) for frame in ('camera', 'camera_link')] == ['optical'] * 2
    assert axes(Tree(rgb_optical=('camera_link', optical())), 'camera_link', map_frame='camera_link') == 'body'
    assert (axes(Tree(), 'camera'), axes(Tree(), 'camera_link')) == ('optical', None)


def test_the_setting_decides_for_all_but_a_true_optical_frame():
    tree = robot(camera_link=('base_link', body(pitch=90, x=1)), depth_optical=('base_link', optical()))
    assert [axes(tree, 'camera_link', camera_axes=kind) for kind in ('body', 'optical')] == ['body', 'optical']
    assert axes(tree, 'depth_optical', camera_axes='body') == 'optical'


@pytest.mark.parametrize(('mount', 'later', 'expected'), [(body, 90, 'body'), (optical, -90, 'optical')])
def test_a_head_that_tilts_keeps_its_axes(mount, later, expected):
    tree = robot(camera=('base_link', mount(pitch=10)))
    known = CameraAxes(tree)
    assert known.of('camera', Settings()) == expected
    tree.links['camera'] = 'base_link', mount(pitch=later)
    assert known.of('camera', Settings()) == expected != axes(tree, 'camera')
