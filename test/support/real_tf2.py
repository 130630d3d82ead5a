"""Answers lookups with tf2's own C++ buffer. Debian's Python runs this, since its messages are those of ROS 1.

Standard input has a list of scenes of support.tf_scenes as JSON, and standard output gets the answers for each.
"""

import json
import sys

import tf2_py
from geometry_msgs.msg import TransformStamped
from rospy import Time


def answers(scene):
    buffer = tf2_py.BufferCore()
    for link in scene['links']:
        message = TransformStamped(child_frame_id=link['child'])
        message.header.frame_id, message.header.stamp = link['parent'], Time(*divmod(link['stamp'], 10**9))
        shift, turn = message.transform.translation, message.transform.rotation
        shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w = link['values']
        (buffer.set_transform_static if link['static'] else buffer.set_transform)(message, 'test')
    found = {'lookups': [look_up(buffer, *lookup) for lookup in scene['lookups']],
             'frames': buffer.all_frames_as_string()}
    buffer.clear()
    return found | {'lookups after clear': [look_up(buffer, *lookup) for lookup in scene['lookups']]}


def look_up(buffer, reference, frame, stamp):
    try:
        found = buffer.lookup_transform_core(reference, frame, Time(*divmod(stamp, 10**9)))
    except tf2_py.TransformException:
        return None
    shift, turn = found.transform.translation, found.transform.rotation
    return {'stamp': found.header.stamp.to_nsec(),
            'values': [shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w]}


if __name__ == '__main__':
    json.dump([answers(scene) for scene in json.load(sys.stdin)], sys.stdout)
