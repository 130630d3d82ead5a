"""Which frames are examined, on scripted scenes."""

from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from novelty_perception.memory import Memory

PLACES = np.arange(0, 3, 0.1)  # of the camera, along the shelf


@pytest.fixture
def shelf(scripted):
    return [scripted.prop(f'rock {number}', 1.6, 0.6 * number - 0.6, 1) for number in range(8)]


def lap(scripted, memory, props, change=lambda number, image: image):
    """The numbers of the frames that the detector was given."""
    examined, examine = [], scripted.examine
    for number, y in enumerate(PLACES):
        frame, _ = scripted.frame(props, y=y)
        scripted.examine = Mock(wraps=examine)
        memory.observe(replace(frame, image=change(number, frame.image)))
        examined += [number] * scripted.examine.call_count
        scripted.examine = examine
    return examined


def test_a_later_lap_examines_far_fewer_frames_also_after_a_restart_and_finds_what_is_new(scripted, shelf):
    scripted.configure(replace(scripted.settings, map_id='lab'))
    with Memory(scripted) as memory:
        first = lap(scripted, memory, shelf)
    with Memory(scripted) as memory:
        assert len(first) <= len(PLACES) / 2 and len(lap(scripted, memory, shelf)) <= len(first) / 2
        lap(scripted, memory, [*shelf, scripted.prop('mug', 1.6, 1.5, 1.4)])
        assert len(memory.where('mug')) == 1


def test_sharp_frames_are_chosen_over_blurred_ones(scripted, shelf):
    examined = lap(scripted, Memory(scripted), shelf,
                   lambda number, image: cv2.blur(image, (9, 9)) if number % 2 else image)
    assert len(examined) > 5 and not any(number % 2 for number in examined)


def test_between_keyframes_a_thing_is_seen_until_it_leaves_the_picture(scripted):
    memory, mug = Memory(scripted), scripted.prop('mug', 1.6, 0.7, 1)
    scripted.show(memory, [mug], times=3)
    frames = [scripted.frame([mug], yaw=yaw, stamp=stamp)[0] for stamp, yaw in ((1, -0.03), (2, -0.12))]
    scripted.examine, seen = Mock(), []
    for frame in frames:
        memory.observe(frame)
        seen += [(one.seen_now, one.last_stamp, one.bearing) for one in memory.where('mug')]
    assert seen == [(True, 1, pytest.approx(np.arctan2(0.7, 1.6) + 0.03, abs=0.01)), (False, 1, None)]
