"""Where else to look in a frame, with no model."""

import numpy as np
import pytest

from novelty_perception.boxes import areas, intersections
from novelty_perception.detection import windows
from novelty_perception.detection.reader import wholeness


def frame(width, height):
    return np.array([[0, 0, width, height]], np.float32)


@pytest.mark.parametrize('width', [1280, 1920, 3840])
def test_a_thing_as_wide_as_a_panorama_is_high_lies_whole_in_some_part(width):
    parts = windows.cover(frame(width, 480), 432, for_small_things=False)
    things = np.array([[x, 0, x + 440, 480] for x in range(0, width - 440, 20)], np.float32)
    assert np.any([windows.uncut(things, part[None], frame(width, 480)) for part in parts], axis=0).all()


def test_an_ordinary_frame_is_read_in_one_piece():
    assert not len(windows.cover(frame(640, 480), 432, for_small_things=True))


def test_windows_go_to_the_small_things_that_promise_most_and_not_to_large_ones():
    boxes = np.array([[20, 20, 50, 50], [580, 420, 610, 450], [200, 100, 500, 400]], np.float32)
    chosen = windows.promising(frame(640, 480), 26.7, boxes, np.array([0.3, 0.8, 1], np.float32), 5)
    assert (intersections(chosen, boxes) == areas(boxes)).tolist() == [[False, True, False], [True, False, False]]


def test_a_box_whose_embedding_rests_on_a_smaller_thing_is_no_whole():
    boxes = np.array([[0, 0, 1, 1], [0.1, 0.1, 0.3, 0.3], [0, 0, 1, 0.9]], np.float32)
    centres, masks = np.array([[0.2, 0.2], [0.7, 0.7]], np.float32), np.array([[1, 0], [1, 0], [0, 1]], np.float32)
    assert wholeness(boxes, np.full(3, 0.9, np.float32), masks, centres) == pytest.approx([0.1, 1, 1])
