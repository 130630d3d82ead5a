import math
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from ament_index_python import get_package_prefix
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from support.image_messages import BAYER, compressed_fields
from support.ros_harness import frame_of, new_header
from vision_msgs.msg import Detection2DArray

from novelty_perception import msg
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.ros_images import decode_image_message
from novelty_perception.results import Detection, Verdict
from novelty_perception.ros.conversions import box_corners, box_message, detections_message, image_message
from novelty_perception.ros.inputs import stamp_matcher


@pytest.fixture
def bridge():
    return pytest.importorskip('cv_bridge', reason='compares with cv_bridge, which is not installed').CvBridge()


def constants(message_type):
    return {name: getattr(message_type, name) for name in vars(type(message_type)) if name[0].isupper()
            and not name.endswith('__DEFAULT')}


def test_the_interface_constants_are_the_librarys():
    assert constants(msg.ErrorCode) == {code.name: code.value for code in ErrorCode}
    assert constants(msg.ClassifiedObject) == {verdict.name: verdict.value for verdict in Verdict}


def test_colcon_installs_every_file_of_the_package():
    source = Path(find_spec('novelty_perception').origin).parent
    installed, = Path(get_package_prefix('novelty_perception')).glob('lib/python*/site-packages/novelty_perception')
    files = [path.relative_to(source) for path in source.rglob('*') if path.is_file() and path.suffix != '.pyc']
    assert Path('py.typed') in files and any(path.parts[0] == 'assets' for path in files)
    assert [path for path in files if not (installed / path).is_file()] == []


@pytest.mark.parametrize('encoding', ['rgb8', 'bgr8', 'rgba8', 'bgra8', 'rgb16', 'bgr16', 'rgba16', 'bgra16', 'mono8',
                                      'mono16', 'yuv422', *BAYER])
def test_the_decoder_agrees_with_cv_bridge(bridge, photos, encoding):
    frame = frame_of(photos['coffee'], encoding)
    expected = bridge.imgmsg_to_cv2(frame, 'bgr8')
    assert np.abs(decode_image_message(frame).astype(int) - expected).max() <= 1


def test_the_decoder_agrees_with_cv_bridge_on_jpeg(bridge, photos):
    frame = CompressedImage(**compressed_fields(photos['coffee']))
    assert np.array_equal(decode_image_message(frame), bridge.compressed_imgmsg_to_cv2(frame, 'bgr8'))


def test_an_outgoing_image_decodes_to_itself(photos):
    assert np.array_equal(decode_image_message(image_message(photos['cat'], Header())), photos['cat'])


def test_cv_bridge_reads_an_outgoing_image(bridge, photos):
    crop = photos['cat'][10:, 5:-20]
    assert np.array_equal(bridge.imgmsg_to_cv2(image_message(crop, Header()), 'bgr8'), crop)


@pytest.mark.parametrize('image', [np.zeros((4, 4), np.uint8), np.zeros((4, 4, 4), np.uint8), np.zeros((4, 4, 3))])
def test_an_outgoing_image_that_is_not_bgr_is_refused(image):
    with pytest.raises(NoveltyError, match='must be BGR uint8'):
        image_message(image, Header())


def test_standard_detections_leave_background_out():
    found = [Detection(Verdict.KNOWN, 'bus', 'vehicle', 0.9, 0.8, (10, 20, 50, 40), track_id=7),
             Detection(Verdict.UNKNOWN, None, 'vehicle', 0.7, 0.8, (0, 0, 5, 5)),
             Detection(Verdict.BACKGROUND, None, None, 0.6, 0.8, (0, 0, 5, 5))]
    detections = detections_message(Header(), found).detections
    assert [(each.results[0].hypothesis.class_id, each.id) for each in detections] == [
        ('bus', '7'), ('unknown:vehicle', '')]
    box = detections[0].bbox
    assert (box.center.position.x, box.center.position.y, box.size_x, box.size_y) == (30, 30, 40, 20)


def test_a_rotated_proposal_gets_the_upright_box_around_it():
    box = box_message((10, 20, 50, 40))
    box.center.theta = math.pi / 2
    assert box_corners(box) == pytest.approx((20, 10, 40, 50))


def test_unstamped_proposals_go_with_the_newest_frame_once():
    matcher, frames = stamp_matcher.StampMatcher(), [Image(width=width) for width in (1, 2)]
    assert [matcher.add_frame(frame) for frame in frames] == [None, None]
    assert matcher.add_proposals(Detection2DArray())[0] is frames[1]
    assert matcher.add_proposals(Detection2DArray()) is None


@pytest.mark.parametrize(('count', 'size'), [(stamp_matcher.MAX_WAITING + 1, 1),
                                             (3, stamp_matcher.MAX_WAITING_BYTES // 2)])
def test_frames_do_not_wait_for_proposals_without_bound(count, size):
    matcher, frames = stamp_matcher.StampMatcher(), [Image(header=new_header()) for _ in range(count)]
    for frame in frames:
        frame.data.frombytes(bytes(size))
        matcher.add_frame(frame)
    assert matcher.add_proposals(Detection2DArray(header=frames[0].header)) is None
    assert matcher.add_proposals(Detection2DArray(header=frames[1].header))[0] is frames[1]
