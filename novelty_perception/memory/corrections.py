"""What the memory knows better than one track, put into a frame's detections. Only users read the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from novelty_perception.memory.instances import Instance
from novelty_perception.memory.labelling import Labeller, without_category
from novelty_perception.recognition.recognizer import Label
from novelty_perception.results import Detection, best_first


@dataclass(frozen=True)
class Correction:
    """For one track."""

    instance: Instance
    known: Label | None  # if the instance is Known


def corrected(detections: Sequence[Detection], corrections: Mapping[int, Correction], labeller: Labeller, *,
              current: bool, keep_order: bool) -> list[Detection]:
    """A rejected object is no longer Known. While the labels are `current`, a Known instance's track has its label."""
    def correct(one: Detection) -> Detection:
        correction = corrections.get(one.track_id)
        if correction and correction.known and current:
            label = correction.known
        elif correction and one.category and labeller.denies(correction.instance, one.category):
            label = without_category(Label(one.verdict, one.category, one.parent, one.score, None, one.matched_by))
        else:
            return one
        return replace(one, **label.fields())

    return (list if keep_order else best_first)(map(correct, detections))
