from contextlib import contextmanager

import cv2
import numpy as np
import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from novelty_perception.msg import ClassifiedObjects
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header, String
from support.image_messages import compressed_fields
from support.ros_harness import RunningNode, frame_of, known, known_names, new_header, overlap
from vision_msgs.msg import Detection2D, Detection2DArray

from novelty_perception.detection.detector import MAX_PROPOSALS
from novelty_perception.ros.conversions import box_corners, box_message

WHOLE_MOTORCYCLE = (90, 70, 700, 460)


@pytest.fixture(scope='module')
def node(tmp_path_factory, motorcycle_store):
    with RunningNode(tmp_path_factory.mktemp('cameras'), {'store': motorcycle_store}) as running:
        yield running


@contextmanager
def publishing(node, message_type=Image, suffix='', qos=1, topic=None):
    topic = topic or node.image_topic + suffix
    publisher = node.probe.create_publisher(message_type, topic, qos)
    try:
        yield publisher
    finally:
        node.probe.destroy_publisher(publisher)


def motorcycle_box(message):
    assert known_names(message) == {'motorcycle'}
    return np.array(box_corners(known(message)[0].box))


def proposals_for(frame, *boxes):
    return Detection2DArray(header=frame.header, detections=[Detection2D(bbox=box_message(box)) for box in boxes])


def test_encodings_give_the_same_objects(node, photos):
    with publishing(node) as camera:
        expected = motorcycle_box(node.show(frame_of(photos['motorcycle']), camera))
        for encoding in ('bgra8', 'rgb16', '8UC3', 'yuv422_yuy2', 'nv21', 'bayer_grbg8', 'mono16'):
            frame = frame_of(photos['motorcycle'], encoding, padding=12, big_endian=True)
            assert overlap(motorcycle_box(node.show(frame, camera)), expected) > 0.8, encoding


def test_boxes_are_in_the_pixels_of_each_frame(node, photos):
    photo = photos['motorcycle']
    with publishing(node) as camera:
        expected = motorcycle_box(node.show(frame_of(photo), camera)) / np.tile(photo.shape[1::-1], 2)
        for size in [(3840, 2160), (320, 240)]:
            box = motorcycle_box(node.show(frame_of(cv2.resize(photo, size)), camera))
            assert overlap(box / np.tile(size, 2), expected) > 0.7, size
        for size in [(64, 64), (64, 1200), (2000, 64)]:
            for each in node.show(frame_of(cv2.resize(photo, size)), camera).objects:
                box = np.array(box_corners(each.box))
                assert (box > -0.01).all() and (box < np.tile(size, 2) + 0.01).all(), size


def test_a_best_effort_camera_is_heard(node, photos):
    with publishing(node, qos=qos_profile_sensor_data) as camera:
        # Under Fast DDS's default 512 KB segment; a larger best-effort frame is often lost before it reaches the node.
        assert known_names(node.show(frame_of(cv2.resize(photos['motorcycle'], (444, 300))), camera)) == {'motorcycle'}


@pytest.mark.parametrize('suffix', ['', '/compressed'])
def test_a_compressed_camera_is_heard_on_the_remapped_topic_or_beside_it(node, photos, suffix):
    with publishing(node, CompressedImage, suffix) as camera:
        frame = CompressedImage(header=new_header(), **compressed_fields(photos['motorcycle']))
        assert known_names(node.show(frame, camera)) == {'motorcycle'}


def test_bad_frames_are_reported_once_and_do_not_stop_the_node(node, photos):
    cut = frame_of(photos['cat'])
    cut.data = cut.data[:1000]
    topic = f'{node.namespace}/{node.image_topic}'
    with publishing(node) as camera:
        for frame, cause in [(cut, 'cut short'), (Image(), 'empty')]:
            status = node.diagnosis('camera', cause, lambda frame=frame: camera.publish(frame))
            assert status.level == DiagnosticStatus.ERROR and topic in status.message
        for _ in range(20):
            node.spin_for(0.05, lambda: camera.publish(cut))
        assert 1 <= node.log.count(f'Skipped a frame of {topic}') <= 4

        assert not known(node.show(frame_of(np.zeros((480, 640, 3), np.uint8)), camera))
        unstamped = frame_of(photos['motorcycle'])
        unstamped.header = Header()
        assert known_names(node.show(unstamped, camera)) == {'motorcycle'}


def test_silence_is_explained(node):
    with publishing(node, topic='other_camera'):
        status = node.diagnosis('camera', f'{node.namespace}/other_camera')
        assert status.level == DiagnosticStatus.WARN and status.message.startswith('Nothing publishes')
    with publishing(node, String):
        node.diagnosis('camera', 'carries std_msgs/msg/String')
    with publishing(node):
        node.diagnosis('camera', 'has a publisher, but no frame has come')


def test_only_the_newest_frame_is_examined_and_no_faster_than_max_rate(node, photos):
    with publishing(node) as camera:
        node.show(frame_of(photos['cat']), camera)
        assert node.set('max_rate', 0.001).successful
        frames = [frame_of(photos['cat']) for _ in range(10)]
        for frame in frames:
            node.spin_for(0.2, lambda frame=frame: camera.publish(frame))
        assert camera.wait_for_all_acked()
        node.spin_for(0.5)
        assert node.set('max_rate', 0).successful
        node.wait_for(lambda: node.result_for(frames[-1]))
    assert not any(map(node.result_for, frames[:-1]))


def test_a_slow_subscriber_holds_nobody_up_and_gets_the_newest_result(node, photos):
    slow, heard = rclpy.create_node('slow', namespace=node.namespace), []
    slow.create_subscription(ClassifiedObjects, 'novelty/objects', heard.append, 1)
    slow.create_subscription(Image, 'novelty/overlay', lambda _: None, 1)
    try:
        with publishing(node) as camera:
            node.wait_for(lambda: heard or rclpy.spin_once(slow, timeout_sec=0.1),
                          lambda: camera.publish(frame_of(photos['cat'])))
            frames = [frame_of(photos['cat']) for _ in range(20)]
            for frame in frames:  # meanwhile `slow` reads nothing
                node.show(frame, camera)
            heard.clear()
            node.wait_for(lambda: node.result_for(frames[-1], heard) or rclpy.spin_once(slow, timeout_sec=0.1))
    finally:
        slow.destroy_node()
    assert len(heard) <= 2  # the newest may still have been on its way


def test_proposals_are_classified_on_their_own_frame(node, photos):
    corner = (0, 0, 60, 60)
    with publishing(node) as camera, publishing(node, Detection2DArray, topic='proposals') as detector:
        node.diagnosis('camera', 'no message on it carries the stamp', lambda: camera.publish(frame_of(photos['cat'])))
        frame, later = frame_of(photos['motorcycle']), frame_of(cv2.resize(photos['coffee'], (740, 500)))

        def propose_late():
            for each in (frame, later):
                node.spin_for(0.3, lambda each=each: camera.publish(each))
            detector.publish(proposals_for(frame, corner, WHOLE_MOTORCYCLE))

        objects = node.wait_for(lambda: node.result_for(frame), propose_late).objects
        assert np.allclose([box_corners(each.box) for each in objects], [corner, WHOLE_MOTORCYCLE], atol=0.01)
        assert [each.category for each in objects] == ['', 'motorcycle']
        assert not node.result_for(later)

        def propose_early(frame, *boxes):
            node.spin_for(0.2, lambda: detector.publish(proposals_for(frame, *boxes)))
            camera.publish(frame)

        empty = frame_of(photos['motorcycle'])
        assert not node.wait_for(lambda: node.result_for(empty), lambda: propose_early(empty)).objects
        too_many = [corner] * (MAX_PROPOSALS + 1)
        node.diagnosis('camera', f'limit of {MAX_PROPOSALS}', lambda: propose_early(frame_of(photos['cat']), *too_many))

    with publishing(node) as camera:
        assert known_names(node.show(frame_of(photos['motorcycle']), camera)) == {'motorcycle'}
