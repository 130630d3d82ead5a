import itertools
import math

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from support.depth_messages import compressed_depth_fields, raw_depth_fields
from support.rgbd_camera import LATCHED, RgbdCamera, camera_info, header, transform
from support.ros_harness import RunningNode, known
from support.stage import CAMERA_HEIGHT, Card, base_pose, camera_on, render
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from novelty_perception.media.ros_headers import stamp_nanoseconds
from novelty_perception.space.optics import Optics

HERE = (1.6, 0.1, 1.0)
AT_HERE = pytest.approx(HERE, abs=0.08)


def xyz(point):
    return point.x, point.y, point.z


def mugs(node):
    return [each for message in node.results for each in known(message) if each.category == 'mug']


def placed_mugs(node, camera, count=3, swaying=False):
    """The next positions. A swaying robot shows up any pairing of a frame with another moment's pose."""
    turns = itertools.cycle([0.12, 0.04, -0.04, -0.12, -0.04, 0.04])

    def tick():
        camera.pose = (0, 0, next(turns) * swaying)
        camera.tick()

    start = round(camera.seconds * 1e9)

    def fresh():
        node.results[:] = [each for each in node.results if not 0 < stamp_nanoseconds(each) <= start
                           and stamp_nanoseconds(each) <= round(camera.seconds * 1e9)]
        found = [xyz(each.position) for each in mugs(node) if each.has_position]
        return found[:count] if len(found) >= count else None

    node.results.clear()
    return node.wait_for(fresh, tick, period=0.25)


def goes_on_in_2d(node, camera, reason):
    assert node.diagnosis('position', reason, camera.tick, 0.25).level == DiagnosticStatus.WARN
    node.results.clear()
    camera.until(lambda: len(mugs(node)) >= 2)
    assert not any(each.has_position for message in node.results for each in message.objects)


@pytest.fixture
def node(tmp_path, mug_store):
    with RunningNode(tmp_path, mug_store) as running:
        yield running


@pytest.fixture
def cards(props):
    return [Card(props['mug'], HERE)]


def test_positions_boxes_and_markers_are_on_the_map(node, cards):
    boxes, markers = node.listen(Detection3DArray, 'novelty/detections_3d'), node.listen(MarkerArray, 'novelty/markers')
    camera = RgbdCamera(node, cards)
    assert placed_mugs(node, camera, swaying=True) == [AT_HERE] * 3
    assert {each.position_frame for each in node.results} == {'map'}

    message = camera.until(lambda: next((each for each in boxes if each.detections), None))
    box = message.detections[0].bbox
    assert message.header.frame_id == 'map' and stamp_nanoseconds(message) in camera.poses
    assert xyz(box.center.position) == AT_HERE and box.size.y < 0.05 and 0.2 < box.size.x < 0.55
    assert abs(box.center.orientation.z) == pytest.approx(0.5**0.5, abs=0.05)  # its long side runs across the view

    _, cube, label = camera.until(lambda: next((each.markers for each in markers if len(each.markers) > 1), None))
    assert (cube.type, cube.header.frame_id, xyz(cube.pose.position)) == (Marker.CUBE, 'map', AT_HERE)
    assert label.text == 'mug'
    assert node.diagnosis('position', 'placed in map', camera.tick).level == DiagnosticStatus.OK


def test_whatever_is_missing_is_named_and_2d_results_go_on(node, cards):
    camera = RgbdCamera(node, cards, sends=['image'])
    assert 'Nothing publishes' in node.diagnosis('position', '/depth', camera.tick).message
    camera.sends.add('depth')
    goes_on_in_2d(node, camera, 'camera_info')
    camera.sends.add('info')
    camera.info, calibrated = CameraInfo(width=480, height=360), camera.info
    goes_on_in_2d(node, camera, 'not calibrated')
    camera.info = calibrated
    goes_on_in_2d(node, camera, "no transform from 'optical'")
    camera.sends.add('tf')
    assert placed_mugs(node, camera, 1) == [AT_HERE]

    good = camera.depth_message
    for reason, spoiled in {
            'holds no reading': lambda metres, seconds: good(metres * np.inf, seconds),
            'is 480 x 200': lambda metres, seconds: good(metres[:200], seconds),
            "'rgb8' is not depth": lambda metres, seconds: Image(
                header=header(seconds), **raw_depth_fields(metres) | {'encoding': 'rgb8'}),
            's earlier': lambda metres, seconds: good(metres, seconds - 30)}.items():
        camera.depth_message = spoiled
        goes_on_in_2d(node, camera, reason)
    camera.depth_message = good
    assert placed_mugs(node, camera, 1) == [AT_HERE]
    camera.sends.remove('tf')
    goes_on_in_2d(node, camera, 'extrapolation')


def test_late_depth_late_tf_time_that_jumps_back_and_zero_stamps(node, cards):
    camera = RgbdCamera(node, cards)
    for camera.lag in ({'depth': 2}, {'tf': 2}, {'image': 2}):
        assert placed_mugs(node, camera, swaying=True) == [AT_HERE] * 3

    camera.lag, camera.seconds = {}, 5.0
    assert placed_mugs(node, camera, swaying=True) == [AT_HERE] * 3

    tick_with_stamps = camera.send

    def without_stamps(topic, message, *qos):
        if isinstance(message, Image):
            message.header = header(0)
        tick_with_stamps(topic, message, *qos)

    camera.send, camera.pose = without_stamps, (0, 0, 0)
    node.spin_for(1.5, camera.tick, 0.25)
    assert placed_mugs(node, camera) == [AT_HERE] * 3 and stamp_nanoseconds(node.results[-1]) == 0


def test_depth_taken_a_moment_earlier_is_moved_with_the_camera(node, cards):
    camera, earlier = RgbdCamera(node, [Card(cards[0].photo, HERE, 0.45)]), {}
    camera.step = 0.3

    def halfway(metres, seconds):
        yaw, earlier['yaw'] = (camera.pose[2] + earlier.get('yaw', 0)) / 2, camera.pose[2]
        depth = render(camera.cards, camera_on(base_pose(yaw=yaw)))[1]
        return Image(header=header(seconds - 0.15 + 1e-3), **raw_depth_fields(depth))

    camera.depth_message = halfway
    assert placed_mugs(node, camera, swaying=True) == [AT_HERE] * 3


def test_small_compressed_depth_after_remapping_and_a_latched_calibration(tmp_path, mug_store, cards):
    with RunningNode(tmp_path, mug_store, remappings={'depth': 'stereo/depth', 'camera_info': 'lens'}) as node:
        assert node.diagnosis('position', 'Nothing publishes').level == DiagnosticStatus.WARN
        camera = RgbdCamera(node, cards, sends=['image', 'depth', 'tf'])
        camera.send('lens', camera_info(), LATCHED)
        camera.depth_topic = 'stereo/depth/compressedDepth'
        camera.depth_message = lambda metres, seconds: CompressedImage(
            header=header(seconds), **compressed_depth_fields(metres[1::3, 1::3], '16UC1; compressedDepth png'))
        assert placed_mugs(node, camera) == [AT_HERE] * 3


def test_a_separate_depth_camera_needs_its_calibration_and_is_then_registered(tmp_path, mug_store, cards):
    wide = Optics(424, 240, 190.0, 190.0, 212.0, 120.0)
    off_axis = (1.6, 0.55, 1.2)
    with RunningNode(tmp_path, mug_store, remappings={'depth': 'stereo/depth'}) as node:
        camera = RgbdCamera(node, [Card(cards[0].photo, off_axis, 0.4)])
        metres = render(camera.cards, camera_on(base_pose(), left=0.08), wide)[1]
        camera.depth_topic = 'stereo/depth'
        camera.depth_message = lambda _, seconds: Image(header=header(seconds, 'depth_optical'),
                                                        **raw_depth_fields(metres, '16UC1'))
        goes_on_in_2d(node, camera, 'depth_info')
        camera.send('stereo/camera_info', camera_info(wide, 'depth_optical'), LATCHED)
        assert math.dist(placed_mugs(node, camera, 1)[0], off_axis) < 0.08


def test_a_fixed_camera_needs_no_tf(tmp_path, mug_store, cards):
    with RunningNode(tmp_path, mug_store | {'map_frame': 'optical'}) as node:
        camera = RgbdCamera(node, cards, sends=['image', 'depth', 'info'])
        assert placed_mugs(node, camera, 1) == [pytest.approx((-HERE[1], 0, HERE[0]), abs=0.08)]


def test_a_body_frame_gives_the_right_place_and_direction_or_none(node, cards):
    camera, mount, looking_down = RgbdCamera(node, cards), base_pose(), base_pose()
    mount[2, 3], looking_down[:3, :3] = CAMERA_HEIGHT, [[0, 0, 1], [0, 1, 0], [-1, 0, 0]]
    beside = mount @ base_pose(x=-0.2, y=0.15)
    links = {'camera_link': mount, 'stereo_link': beside, 'down_link': looking_down @ base_pose(x=1)}
    camera.frame_id, camera.info = 'camera_link', camera_info(frame_id='camera_link')
    camera.send('/tf_static', TFMessage(transforms=[transform('base_link', *link) for link in links.items()]), LATCHED)
    assert placed_mugs(node, camera, swaying=True) == [AT_HERE] * 3
    assert node.diagnosis('position', 'body frame', camera.tick, 0.25).level == DiagnosticStatus.OK

    camera.pose = (0, 0, 0)
    node.spin_for(1, camera.tick, 0.25)
    mug = camera.until(lambda: next((one for one in node.client.where_is('mug', 0).instances if one.has_bearing), None))
    angle = math.atan2(HERE[1], HERE[0])
    assert mug.direction.header.frame_id == 'camera_link' and mug.bearing == pytest.approx(angle, abs=0.04)
    assert xyz(mug.direction.vector) == pytest.approx((math.cos(angle), math.sin(angle), 0), abs=0.04)

    own_depth, metres = camera.depth_message, render(cards, camera_on(base_pose(x=-0.2), left=0.15))[1]
    camera.depth_message = lambda _, seconds: Image(header=header(seconds, 'stereo_link'), **raw_depth_fields(metres))
    camera.send('depth_info', camera_info(frame_id='stereo_link'), LATCHED)
    assert placed_mugs(node, camera) == [AT_HERE] * 3

    camera.depth_message, camera.frame_id = own_depth, 'down_link'
    goes_on_in_2d(node, camera, 'set camera_axes')
    assert node.set('camera_axes', 'body').successful
    assert placed_mugs(node, camera, 1) == [pytest.approx((0, HERE[1], -1 - HERE[0]), abs=0.08)]


def test_depth_in_the_optical_frame_of_the_images_body_frame_is_aligned(node, cards):
    camera, mount = RgbdCamera(node, cards), base_pose()
    mount[2, 3], camera.frame_id = CAMERA_HEIGHT, 'camera_link'
    camera.depth_message = lambda metres, seconds: Image(header=header(seconds), **raw_depth_fields(metres))
    camera.send('/tf_static', TFMessage(transforms=[
        transform('base_link', 'camera_link', mount),
        transform('camera_link', 'optical', np.linalg.inv(mount) @ camera_on(base_pose()))]), LATCHED)
    assert placed_mugs(node, camera, 1) == [AT_HERE]


def test_tf_is_read_without_waiting_for_lost_messages(node, cards):
    camera = RgbdCamera(node, cards)
    camera.send('/tf', TFMessage(), qos_profile_sensor_data)  # which a reader that waits for repairs cannot hear at all
    assert placed_mugs(node, camera, swaying=True) == [AT_HERE] * 3
