"""Which topic an input listens to. These tests need no model."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CompressedImage, Image
from support.ros_harness import PATIENCE, new_namespace

from novelty_perception.ros.inputs.topics import calibration_input, image_input

SERVER_PROFILE = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
<participant profile_name="server" is_default_profile="true"><rtps>
  <prefix>44.53.00.5f.45.50.52.4f.53.49.4d.41</prefix>
  <builtin>
    <discovery_config><discoveryProtocol>SERVER</discoveryProtocol></discovery_config>
    <metatrafficUnicastLocatorList>
      <locator><udpv4><address>127.0.0.1</address><port>{port}</port></udpv4></locator>
    </metatrafficUnicastLocatorList>
  </builtin>
</rtps></participant></profiles>"""

# Publishes each TOPIC:TYPE in best effort. A message's frame_id lists those that have a subscriber.
DRIVER = """
import sys, time, rclpy, rclpy.qos, sensor_msgs.msg
rclpy.init(args=[])
node = rclpy.create_node('driver')
publishers = [node.create_publisher(getattr(sensor_msgs.msg, kind), topic, rclpy.qos.qos_profile_sensor_data)
              for topic, kind in (word.split(':') for word in sys.argv[1:])]
while not time.sleep(0.1) and rclpy.ok():
    for publisher in publishers:
        message = publisher.msg_type()
        message.header.frame_id = ' '.join(each.topic_name for each in publishers if each.get_subscription_count())
        publisher.publish(message)
"""


@contextmanager
def driver(*topics, **environment):
    with subprocess.Popen([sys.executable, '-c', DRIVER, *topics], env=os.environ | environment) as process:
        try:
            yield
        finally:
            process.terminate()


def spin_until(executor, condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        executor.spin_once(0.05)


@pytest.fixture
def client_of_a_discovery_server(tmp_path, monkeypatch):
    """A node and its executor. Processes that the test starts are clients too."""
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(('127.0.0.1', 0))
        port = free.getsockname()[1]
    (profile := tmp_path / 'server.xml').write_text(SERVER_PROFILE.format(port=port))
    # The profile keeps the server on loopback; the range LOCALHOST would add a locator that a server cannot have.
    with driver(FASTRTPS_DEFAULT_PROFILES_FILE=str(profile), ROS_AUTOMATIC_DISCOVERY_RANGE='SYSTEM_DEFAULT'):
        monkeypatch.setenv('ROS_DISCOVERY_SERVER', f'127.0.0.1:{port}')
        monkeypatch.delenv('ROS_SUPER_CLIENT', raising=False)
        context = rclpy.Context()
        rclpy.init(args=['--ros-args', '-r', 'image:=/rgb/image', '-r', 'depth:=/stereo/image'], context=context,
                   signal_handler_options=SignalHandlerOptions.NO)
        node, executor = rclpy.create_node('listener', context=context), SingleThreadedExecutor(context=context)
        executor.add_node(node)
        yield node, executor
        node.destroy_node()
        context.shutdown()


@pytest.mark.skipif('fastrtps' not in rclpy.get_rmw_implementation_identifier(), reason='needs Fast DDS')
def test_under_a_discovery_server_each_topic_is_found_and_only_one_stream_is_paid_for(client_of_a_discovery_server):
    node, executor = client_of_a_discovery_server
    camera = image_input(node, 'image', 'compressed', lambda _: None)
    depth = image_input(node, 'depth', 'compressedDepth', lambda _: None)
    calibration = calibration_input(node, 'camera_info', 'image')
    topics = ['/rgb/image/compressed', '/stereo/image/compressedDepth', '/rgb/camera_info']
    with driver(*map('{}:{}'.format, topics, ['CompressedImage', 'CompressedImage', 'CameraInfo']), '/unused:Image'):
        spin_until(executor, lambda: camera.last and depth.last and calibration.last)
        assert [camera.topic, depth.topic, calibration.topic] == topics
        assert not node.count_publishers('/unused')  # so this really is a client's view

        with driver('/rgb/image:Image'):
            spin_until(executor, lambda: isinstance(camera.last, Image)
                       and calibration.last.header.frame_id.split() == topics[1:])
        spin_until(executor, lambda: isinstance(camera.last, CompressedImage))


@pytest.mark.parametrize(('image', 'depth', 'others'), [
    ('camera/camera/color/image_raw', 'camera/camera/aligned_depth_to_color/image_raw',
     ['camera/camera/depth/image_rect_raw', 'camera/camera/infra1/image_rect_raw']),
    ('oak/rgb/image_raw', 'oak/stereo/image_raw', ['oak/rgb/image_rect', 'oak/left/image_raw']),
    ('zed/zed_node/rgb/color/rect/image', 'zed/zed_node/depth/depth_registered', ['zed/zed_node/stereo/gray/image']),
    ('camera/color/image_raw', 'camera/depth/image_raw', ['camera/ir/image_raw']),
    ('oakd/rgb/preview/image_raw', None, [])])
def test_the_hints_lead_with_each_drivers_right_topics(image, depth, others, monkeypatch):
    node = rclpy.create_node('listener', namespace=new_namespace())
    for topic in filter(None, [image, depth, *others]):
        node.create_publisher(Image, topic, 1)
        node.create_publisher(CompressedImage, f'{topic}/compressed', 1)
    everything, here = node.get_topic_names_and_types, node.get_namespace() + '/'
    monkeypatch.setattr(node, 'get_topic_names_and_types',  # other tests may be publishing meanwhile
                        lambda: [each for each in everything() if each[0].startswith(here)])
    try:
        for name, expected in {'image': image, 'depth': depth}.items():
            hint = image_input(node, name, 'compressed', lambda _: None).silence()
            assert (f'one of {here}{expected}' if expected else 'start the camera') in hint and 'compressed' not in hint
    finally:
        node.destroy_node()


def test_a_camera_that_has_only_an_undecoded_transport_is_named():
    node = rclpy.create_node('listener', namespace=new_namespace())
    node.create_publisher(CompressedImage, 'image/zstd', 1)
    try:
        hint = image_input(node, 'image', 'compressed', lambda _: None).silence()
        assert '/image/zstd cannot be decoded' in hint and 'republish' in hint
    finally:
        node.destroy_node()
