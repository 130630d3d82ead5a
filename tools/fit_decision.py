"""Fit the decision's weights and thresholds for a feature model. Run it after any change to a model or to learning."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from tqdm import tqdm

from benchmarks.data import Frame, frames, photos, splits
from benchmarks.find_metrics import SMALLEST_AREA
from benchmarks.frame_memo import FrameMemo
from benchmarks.peer import remembered_peer
from benchmarks.teaching import image, taught
from novelty_perception.api import Perception
from novelty_perception.boxes import Boxes, areas, intersections, iou
from novelty_perception.detection.detector import Effort
from novelty_perception.detection.reader import whole_frame
from novelty_perception.learning.taxonomy_file import default_parents
from novelty_perception.media.files import read_image
from novelty_perception.names import name_key
from novelty_perception.progress import Progress
from novelty_perception.recognition.decision import DecisionModel, Evidence, Terms, Weights, decide
from novelty_perception.recognition.recognizer import Recognizer
from novelty_perception.results import Verdict
from novelty_perception.views import PHOTO
from tools.fingerprint import fingerprint

FALSE_FOUND = 0.0045  # the share of absent categories that a frame may report
KEPT = 0.98  # the share of confident true boxes that the allowance keeps from being Unknown


@dataclass(frozen=True)
class Sample:
    """One frame's candidates, with the truth about them."""

    frame: Frame
    boxes: Boxes
    evidence: Evidence
    names: NDArray[np.str_]  # of the categories

    @cached_property
    def meets(self) -> NDArray[np.bool_]:
        """(boxes, true objects)."""
        return (iou(self.boxes, self.frame.boxes) >= 0.5) & ~self.frame.crowd

    @cached_property
    def is_right(self) -> NDArray[np.bool_]:
        """(boxes, categories)."""
        return self.meets @ (self.frame.names[:, None] == self.names)

    @cached_property
    def counts(self) -> NDArray[np.bool_]:
        """(boxes, categories). A box in a crowd is neither right nor wrong."""
        in_crowd = (intersections(self.boxes, self.frame.boxes) > areas(self.boxes)[:, None] / 2) & self.frame.crowd
        too_small = (areas(self.boxes) < SMALLEST_AREA / 4)[:, None]
        return ~(in_crowd @ (self.frame.names[:, None] == self.names)) & ~too_small


def collect(perception: Perception, effort: Effort, labelled: Sequence[Frame]) -> list[Sample]:
    detector, samples = perception.detector(effort), []
    names = np.array([member.name for member in detector.recognizer.members])
    for frame in tqdm(labelled, desc='candidates', mininterval=10, leave=False):
        found, text_scores = detector.candidates(image(frame), effort, Progress())
        samples.append(Sample(frame, found.boxes, detector.recognizer.evidence(found.views, text_scores), names))
    return samples


def close_ups() -> list[Frame]:
    """Photos that the categories were not learned from, each as a frame that its one object fills."""
    find = splits()['find']
    named = [(name, path) for name, folder in find['categories'].items() for path in photos(folder)[find['train']:][:8]]
    boxes = [whole_frame(read_image(path)) for _, path in named]
    return [Frame(number, path, box, np.array([name]), areas(box), np.zeros(1, bool))
            for number, ((name, path), box) in enumerate(zip(named, boxes, strict=True))]


def fit(recognizer: Recognizer, samples: Sequence[Sample], careful: Sequence[Sample] = ()) -> DecisionModel:
    """`careful` samples have a text detector's scores."""
    known = _known_weights(samples)
    model = DecisionModel('', known, known, _unknown_weights(samples, recognizer), allowance=np.inf)
    model = replace(model, known=_thresholded(known, samples, recognizer, model))
    model = replace(model, allowance=_allowance(samples, recognizer, model))
    known = _thresholded(known, samples, recognizer, model)
    model = replace(model, known=known, known_with_text_detector=known)
    if careful:
        weights = _thresholded(_known_weights(careful), careful, recognizer, model)
        model = replace(model, known_with_text_detector=weights)
    return model


def _regression(terms: Sequence[Terms], rows: Sequence[NDArray[np.bool_]],
                truth: Sequence[NDArray[np.bool_]]) -> Weights:
    """Logistic, on the chosen `rows` of each sample."""
    names = list(terms[0])
    table = np.vstack([np.column_stack([np.broadcast_to(own[name], chosen.shape)[chosen] for name in names])
                       for own, chosen in zip(terms, rows, strict=True)])
    right = np.concatenate([own[chosen] for own, chosen in zip(truth, rows, strict=True)])
    fitted = LogisticRegression(C=10, max_iter=1000).fit(table.astype(np.float64), right)
    return dict(zip([*names, 'bias'], np.r_[fitted.coef_[0], fitted.intercept_].round(4).tolist(), strict=True))


def _known_weights(samples: Sequence[Sample]) -> Weights:
    return _regression([one.evidence.known_terms() for one in samples],
                       [one.counts & (one.evidence.children.evidence > 0) for one in samples],
                       [one.is_right for one in samples])


def _unknown_weights(samples: Sequence[Sample], recognizer: Recognizer) -> Weights:
    """A box that a parent accepts is reported where it is more likely than not one whole object of that parent."""
    parents, truth = default_parents(''), []
    for one in samples:
        own = np.array([parents.get(name_key(name), '') for name in one.frame.names], str)
        truth.append(one.meets @ (own[:, None] == np.array(recognizer.parents)))
    return _regression([one.evidence.unknown_terms() for one in samples],
                       [one.evidence.parents.margin >= 0 for one in samples], truth)


def _thresholded(weights: Weights, samples: Sequence[Sample], recognizer: Recognizer, model: DecisionModel) -> Weights:
    """`weights` with the bias at which `model` gives FALSE_FOUND on these samples."""
    field = 'known' if samples[0].evidence.text_scores is None else 'known_with_text_detector'
    lenient = 100.0  # logits, so that acceptance alone decides
    model = replace(model, **{field: {**weights, 'bias': weights['bias'] + lenient}})
    highest = []
    for one in samples:
        decisions = decide(one.evidence, recognizer.scheme, model)
        best, known = np.full(len(one.names), -np.inf), decisions.verdict == Verdict.KNOWN
        np.maximum.at(best, decisions.child[known], decisions.logit[known] - lenient)
        highest += best[~np.isin(one.names, one.frame.names)].tolist()
    # Where acceptance alone lets too few false ones through, the weakest of those marks the threshold.
    accepted = np.sort([logit for logit in highest if np.isfinite(logit)] or [0.0])[::-1]
    threshold = float(accepted[min(int(FALSE_FOUND * len(highest)), len(accepted) - 1)]) + 1e-3
    return {**weights, 'bias': round(weights['bias'] - threshold, 4)}


def _allowance(samples: Sequence[Sample], recognizer: Recognizer, model: DecisionModel) -> float:
    """A quantile regression of the margin that true boxes lack on how cluttered their frames are."""
    clutter, lacking = [], []
    for one in samples:
        decisions = decide(one.evidence, recognizer.scheme, model)
        cells = np.arange(len(one.boxes)), decisions.child
        chosen = one.is_right[cells] & (decisions.verdict == Verdict.KNOWN)
        clutter += (PHOTO - one.evidence.framing.clip(0))[chosen].tolist()
        lacking += (-one.evidence.children.margin[cells])[chosen].tolist()
    fitted = QuantileRegressor(quantile=KEPT, alpha=0, fit_intercept=False).fit(np.c_[clutter], lacking)
    return round(max(0.0, float(fitted.coef_[0])), 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('features', nargs='?', default='dinov2', choices=('dinov2', 'sift'))
    features = parser.parse_args().features
    backend = FrameMemo() if features == 'dinov2' else None
    with taught(backend=backend, features=features, threads=1) as teacher:
        perception = Perception(teacher.settings, backend=backend, text_detector=remembered_peer)
        if features == 'dinov2':
            model = fit(perception.recognizer(), collect(perception, 'glance', frames()),
                        collect(perception, 'careful', frames()))
        else:  # SIFT finds nothing in clutter, so a fit on that would teach it to ignore its own scores
            model = fit(perception.recognizer(), collect(perception, 'glance', close_ups()))
        model = replace(model, fitted_for=fingerprint(perception.backend().model_id))
    model.save(DecisionModel.path(perception.backend().model_id))
    print(model)


if __name__ == '__main__':
    main()
