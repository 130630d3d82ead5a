"""Fit the decision's weights and thresholds for a feature model. Run it after any change to a model or to learning."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from tqdm import tqdm

from benchmarks.data import SMALLEST_AREA, Frame, frames, photos, splits
from benchmarks.frame_memo import FrameMemo, TowersMemo
from benchmarks.teaching import image, taught
from novelty_perception.api import Perception
from novelty_perception.boxes import Boxes, areas, intersections, iou
from novelty_perception.detection.detector import Effort
from novelty_perception.detection.reader import whole_frame
from novelty_perception.media.files import read_image
from novelty_perception.progress import Progress
from novelty_perception.recognition.decision import (
    CONFIG,
    SECOND_LOOK,
    Basis,
    DecisionModel,
    Evidence,
    Terms,
    Weights,
    decide,
    margins,
    weighted_sum,
    word_shares,
)
from novelty_perception.recognition.recognizer import Recognizer
from novelty_perception.recognition.vocabulary import Vocabulary
from novelty_perception.results import Verdict
from novelty_perception.views import PHOTO
from tools.fingerprint import fingerprint
from tools.instance_weights import UNFITTED, fit_instances

FALSE_FOUND = 0.0045  # the share of absent categories that a frame may report
KEPT = 0.98  # the share of confident true boxes that the allowance keeps from being Unknown
_LENIENT = 100.0  # logits, so that acceptance alone decides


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

    def on(self, basis: Basis) -> Evidence:
        """As if every category had nothing but this to go by."""
        words = self.evidence.language
        if basis == 'photos' or words is None:
            return replace(self.evidence, examples=0 * self.evidence.examples)
        if basis == 'photos and name':
            return self.evidence
        head, best = (replace(own, asked=own.name) if basis == 'name' else replace(own, trust=0 * own.trust)
                      for own in (words.head, words.best))
        return replace(self.evidence, language=replace(words, head=head, best=best))


def collect(perception: Perception, effort: Effort, labelled: Sequence[Frame]) -> list[Sample]:
    detector, samples = perception.detector(effort), []
    names = np.array(detector.recognizer.categories)
    for frame in tqdm(labelled, desc='candidates', mininterval=10, leave=False):
        found = detector.candidates(image(frame), effort, Progress())
        samples.append(Sample(frame, found.boxes, detector.recognizer.evidence(found.views), names))
    return samples


def close_ups() -> list[Frame]:
    """Photos that the categories were not learned from, each as a frame that its one object fills."""
    find = splits()['find']
    named = [(name, path) for name, folder in find['categories'].items() for path in photos(folder)[find['train']:][:8]]
    boxes = [whole_frame(read_image(path)) for _, path in named]
    return [Frame.of(path, box, [name]) for (name, path), box in zip(named, boxes, strict=True)]


def fit(recognizer: Recognizer, samples: Sequence[Sample], careful: Sequence[Sample] = ()) -> DecisionModel:
    """`careful` samples have second looks."""
    bases: list[Basis] = ['photos', *(('photos and words', 'photos and name', 'name') if recognizer.words else ())]
    weights = {basis: _known_weights(samples, basis, second_look=False) for basis in bases}
    weights |= {basis + SECOND_LOOK: _known_weights(careful, basis, second_look=True) for basis in bases if careful}
    weights |= {'unknown': _unknown_weights(samples, recognizer, words=False)}
    weights |= {'unknown with words': _unknown_weights(samples, recognizer, words=True)} if bases[1:] else {}
    model, usual = DecisionModel('', weights, allowance=np.inf), bases[-2] if bases[1:] else bases[0]
    model = replace(model, allowance=_allowance(samples, recognizer, _thresholded(model, usual, samples, recognizer)))
    for basis in bases:
        model = _thresholded(model, basis, samples, recognizer)
    for basis in bases if careful else ():
        model = _thresholded(model, basis, careful, recognizer, basis + SECOND_LOOK)
    return model


def _with(model: DecisionModel, key: str, weights: Weights) -> DecisionModel:
    return replace(model, weights={**model.weights, key: weights})


def _regression(terms: Sequence[Terms], rows: Sequence[NDArray[np.bool_]],
                truth: Sequence[NDArray[np.bool_]]) -> Weights:
    """Logistic, on the chosen `rows` of each sample."""
    names = list(terms[0])
    table = np.vstack([np.column_stack([np.broadcast_to(own[name], chosen.shape)[chosen] for name in names])
                       for own, chosen in zip(terms, rows, strict=True)])
    right = np.concatenate([own[chosen] for own, chosen in zip(truth, rows, strict=True)])
    fitted = LogisticRegression(C=10, solver='newton-cholesky').fit(table.astype(np.float64), right)
    return dict(zip([*names, 'bias'], np.r_[fitted.coef_[0], fitted.intercept_].round(4).tolist(), strict=True))


def _known_weights(samples: Sequence[Sample], basis: Basis, *, second_look: bool) -> Weights:
    """Fitted on the pairs of a box and a category that are not hopeless."""
    evidence, rows = [one.on(basis) for one in samples], []
    for one, own in zip(samples, evidence, strict=True):
        possible = own.language.best.name > 0.003 if basis == 'name' else own.children.evidence > 0
        rows.append(one.counts & possible & (own.language.has_second_look[:, None] if second_look else True))
    terms = [own.terms(basis, second_look=second_look) for own in evidence]
    while True:  # on other objects than these, a term that counts the wrong way round would only mislead
        weights = _regression(terms, rows, [one.is_right for one in samples])
        worst = min(weights.keys() - {'lag', 'bias'}, key=weights.__getitem__)
        if weights[worst] >= 0:
            break
        terms = [{name: term for name, term in own.items() if name != worst} for own in terms]
    # These categories hold no twins, so a fit would all but drop the SVMs' ranking. It counts as it does in a photo.
    return {**weights, 'lag': min(weights['lag'], -CONFIG.lag_gain)} if 'lag' in weights else weights


def _unknown_weights(samples: Sequence[Sample], recognizer: Recognizer, *, words: bool) -> Weights:
    """A box that a parent accepts is reported where it is more likely than not one whole object of that parent."""
    vocabulary, truth = Vocabulary.load(), []
    parents = np.array([recognizer.parent(index) for index in range(len(recognizer.scheme.parents_))])
    for one in samples:
        found = map(vocabulary.find, one.frame.names.tolist())
        own = np.array(['' if word is None else vocabulary.parent(word) or '' for word in found], str)
        truth.append(one.meets @ (own[:, None] == parents))
    # Words can tell a new kind from a learned one, and so are asked only about the objects that are not learned.
    return _regression([one.evidence.unknown_terms(words=words) for one in samples],
                       [(one.evidence.parents.margin >= 0) & ~(one.is_right.any(axis=1)[:, None] & words)
                        for one in samples], truth)


def _thresholded(model: DecisionModel, basis: Basis, samples: Sequence[Sample], recognizer: Recognizer,
                 key: str = '') -> DecisionModel:
    """`model`, with the bias of the weights `key` at which it gives FALSE_FOUND on these samples."""
    key = key or basis
    # A category's logit is a blend of several sets of weights, so only a share of this bias reaches it.
    is_blended = key.startswith('photos and')
    share = float(word_shares(samples[0].evidence).mean()) if is_blended else 1.0
    for _ in range(1 + is_blended):
        highest = np.concatenate([_highest(one, model, basis, key, recognizer)[~np.isin(one.names, one.frame.names)]
                                  for one in samples])
        # Where acceptance alone lets too few false ones through, the weakest of those marks the threshold.
        accepted = np.sort(highest[np.isfinite(highest)] if np.isfinite(highest).any() else [0.0])[::-1]
        threshold = float(accepted[min(int(FALSE_FOUND * len(highest)), len(accepted) - 1)]) + 1e-3
        bias = round(model.weights[key]['bias'] - threshold / share, 4)
        model = _with(model, key, {**model.weights[key], 'bias': bias})
    return model


def _highest(sample: Sample, model: DecisionModel, basis: Basis, key: str, recognizer: Recognizer) -> np.ndarray:
    """Each category's best logit among the boxes that it would accept."""
    evidence, second_look = sample.on(basis), key.endswith(SECOND_LOOK)
    counted = evidence.language.has_second_look if second_look else np.ones(len(sample.boxes), bool)
    if basis == 'name':
        return weighted_sum(evidence.terms(basis, second_look=second_look), model.weights[key]).max(
            axis=0, initial=-np.inf, where=counted[:, None])
    for own in [own for own in model.weights if own.startswith('photos')]:
        model = _with(model, own, {**model.weights[own], 'bias': model.weights[own]['bias'] + _LENIENT})
    decisions, best = decide(evidence, recognizer.scheme, model), np.full(len(sample.names), -np.inf)
    known = counted & (decisions.verdict == Verdict.KNOWN)
    np.maximum.at(best, decisions.child[known], decisions.logit[known] - _LENIENT)
    return best


def _allowance(samples: Sequence[Sample], recognizer: Recognizer, model: DecisionModel) -> float:
    """A quantile regression of the margin that true boxes lack on how cluttered their frames are."""
    clutter, lacking = [], []
    for one in samples:
        decisions = decide(one.evidence, recognizer.scheme, model)
        cells = np.arange(len(one.boxes)), decisions.child
        chosen = one.is_right[cells] & (decisions.verdict == Verdict.KNOWN)
        clutter += (PHOTO - one.evidence.framing.clip(0))[chosen].tolist()
        lacking += (-margins(one.evidence, decisions.child, recognizer.scheme))[chosen].tolist()
    fitted = QuantileRegressor(quantile=KEPT, alpha=0, fit_intercept=False).fit(np.c_[clutter], lacking)
    return round(max(0.0, float(fitted.coef_[0])), 4)


def in_frames(perception: Perception) -> list[list[Sample]]:
    """The arguments of `fit`. The boxes that get closer looks are chosen by the shipped decision."""
    twin = Perception(perception.settings, backend=perception.backend(), towers=TowersMemo())
    return [collect(twin, 'glance', frames()), collect(twin, 'careful', frames())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('features', nargs='?', default='dinov2', choices=('dinov2', 'sift'))
    features = parser.parse_args().features
    with taught(backend=FrameMemo() if features == 'dinov2' else None, features=features, threads=1) as perception:
        # SIFT finds nothing in clutter, so a fit on that would teach it to ignore its own scores.
        samples = in_frames(perception) if features == 'dinov2' else [collect(perception, 'glance', close_ups())]
        model_id = perception.backend().model_id
        model = replace(fit(perception.recognizer(), *samples), fitted_for=fingerprint(model_id))
        old = DecisionModel.load(DecisionModel.path(model_id))  # a lesson asks the saved model for an instance's twins
        replace(old, weights={**UNFITTED, **old.weights}).save(DecisionModel.path(model_id))
        of_instances = fit_instances(perception, TowersMemo(), model.weights['photos'].get('objectness', 0),
                                     _regression)
        model = replace(model, weights={**model.weights, **of_instances})
    model.save(DecisionModel.path(model_id))
    print(model)


if __name__ == '__main__':
    main()
