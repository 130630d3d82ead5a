"""The transport that the node's process ends up with, as Fast DDS itself shows it."""

import os
import subprocess
import sys

import pytest
import rclpy

PROFILE = '<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles"/>'
PROGRAM = """
import sys, rclpy
from novelty_perception.ros.inputs import transport
transport.LEAST_BYTES = transport.receive_buffer_limit() + int(sys.argv[1])
transport.prefer_large_sockets()
rclpy.init(args=[])
node = rclpy.create_node('listener')
print('/dev/shm/fast' in open('/proc/self/maps').read())
node.destroy_node()
"""


@pytest.mark.skipif('fastrtps' not in rclpy.get_rmw_implementation_identifier(), reason='needs Fast DDS')
@pytest.mark.parametrize(('bytes_short', 'environment', 'file', 'shared_memory'), [
    (0, {}, 'unread.xml', False), (1, {}, 'unread.xml', True),
    (0, {'FASTDDS_BUILTIN_TRANSPORTS': 'DEFAULT'}, 'unread.xml', True),
    (0, {'FASTRTPS_DEFAULT_PROFILES_FILE': 'own.xml'}, 'own.xml', True),
    (0, {}, 'DEFAULT_FASTRTPS_PROFILES.xml', True),
    (0, {'ROS_AUTOMATIC_DISCOVERY_RANGE': 'LOCALHOST'}, 'unread.xml', True)])
def test_udp_is_chosen_only_with_large_buffers_and_no_choice_of_the_user(
        tmp_path, bytes_short, environment, file, shared_memory):
    (tmp_path / file).write_text(PROFILE)
    plain = {name: value for name, value in os.environ.items() if not name.startswith('FAST')}
    # The range OFF keeps the default transports, and announces nothing.
    output = subprocess.check_output([sys.executable, '-c', PROGRAM, str(bytes_short)], cwd=tmp_path, text=True,
                                     env=plain | {'ROS_AUTOMATIC_DISCOVERY_RANGE': 'OFF'} | environment)
    assert output.split()[-1] == str(shared_memory)
