import numpy as np
from support.ros_harness import RunningNode, frame_of, known_names

from novelty_perception.media.files import read_image


def test_the_node_learns_and_finds_with_sift(tmp_path, data):
    motorbikes = sorted((data / 'photos/motorbike').iterdir())
    # The model folder is empty, so anything that needed DINOv2 would fail.
    with RunningNode(tmp_path, {'features': 'sift', 'model_dir': str(tmp_path)}) as node:
        node.client.learn('motorbike', paths=motorbikes[:24:2])
        assert known_names(node.show(frame_of(read_image(motorbikes[1])))) == {'motorbike'}
        assert not known_names(node.show(frame_of(read_image(min((data / 'clutter').iterdir())))))
        assert not node.show(frame_of(np.zeros((60, 80, 3), np.uint8))).objects
