"""Average precision and its kin, for `novelty evaluate` and the benchmarks alike. Matching is COCO's own."""

import contextlib
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import average_precision_score

from novelty_perception.datasets import LabelledImage
from novelty_perception.results import Detection, Verdict

SAME_OBJECT = 0.5  # IoU
_FEWEST_FOR_A_THRESHOLD = 5  # objects
_WORTH_A_THRESHOLD = 0.02  # F1
_RANKED = np.dtype([('frame', int), ('score', float), ('right', bool), ('known', bool)])


@dataclass(frozen=True)
class Hit:
    name: str
    score: float
    box: Sequence[float]  # pixels x0, y0, x1, y1
    known: bool  # reported as Known at the default settings


@dataclass(frozen=True)
class CategoryScore:
    """Of objects, at IoU 0.5."""

    objects: int
    precision: float | None  # None if nothing was reported
    recall: float
    ap50: float
    f1: float
    threshold: float | None  # the score that would give the best F1, if that is clearly better
    best_f1: float | None


Hits = Mapping[Path, Sequence[Hit]]  # by image


def hits_of(detections: Iterable[Detection]) -> list[Hit]:
    return [Hit(one.category, one.score, one.box, one.verdict == Verdict.KNOWN) for one in detections if one.category]


class Scores:
    """One detector's results on these frames, for these categories. A bootstrap only reweighs the frames."""

    def __init__(self, hits: Hits, frames: Sequence[LabelledImage], names: Iterable[str],
                 smallest_area: float = 0) -> None:
        """Crowds are ignored, and so are objects below `smallest_area` pixels."""
        self.frames, self.names, self._smallest_area = frames, list(names), smallest_area
        shape = len(self.frames), len(self.names)
        self.present, self.absent, self.pointed, self.known = (np.zeros(shape, bool) for _ in range(4))
        self.best = np.zeros(shape)
        for row, frame in enumerate(self.frames):
            for column, name in enumerate(self.names):
                self._note(row, column, frame, [hit for hit in hits[frame.path] if hit.name == name])
        self._matches = _coco_matches(self.frames, self.names, hits, smallest_area)

    def summary(self, counts: NDArray[np.int_] | None = None) -> dict[str, float]:
        """`counts` says how often each frame is drawn."""
        counts = np.ones(len(self.frames), int) if counts is None else counts
        by_category = np.array(list(self.by_category(counts).values()))
        found, false = counts @ (self.known & self.present), counts @ (self.known & self.absent)
        return {**dict(zip(('AP50', 'Pointing', 'Presence AP'), by_category.mean(axis=0), strict=True)),
                'Found': found.sum() / (counts @ self.present).sum(),
                'False found': false.sum() / (counts @ self.absent).sum(),
                'Precision': found.sum() / max(1, found.sum() + false.sum())}

    def threshold_for(self, false_found: float) -> float:
        """The score from which this share of the absent pairs is reported."""
        return float(np.quantile(self.best[self.absent], 1 - false_found))

    def found_at(self, false_found: float) -> float:
        return float((self.best[self.present] > self.threshold_for(false_found)).mean())

    def by_category(self, counts: NDArray[np.int_]) -> dict[str, tuple[float, float, float]]:
        """AP50, pointing and presence AP of each category that is present."""
        results = {}
        for column, name in enumerate(self.names):
            present = self.present[:, column]
            if counts @ present:
                counted = (present | self.absent[:, column]) & (counts > 0)
                results[name] = (
                    _average_precision(*self._matches[column], counts),
                    float(counts @ (self.pointed[:, column] & present) / (counts @ present)),
                    average_precision_score(present[counted], self.best[counted, column],
                                            sample_weight=counts[counted]))
        return results

    def of_objects(self) -> dict[str, CategoryScore]:
        results = {}
        for name, (ranked, objects) in zip(self.names, self._matches, strict=True):
            count, reported = int(objects.sum()), ranked['right'][ranked['known']]
            f1 = 2 * int(reported.sum()) / max(1, count + len(reported))
            f1_from = 2 * np.cumsum(ranked['right']) / (count + 1 + np.arange(len(ranked)))
            threshold = best = None
            if count >= _FEWEST_FOR_A_THRESHOLD and f1_from.max(initial=0) >= f1 + _WORTH_A_THRESHOLD:
                last, best = int(f1_from.argmax()), float(f1_from.max())
                threshold = float(np.clip(np.r_[ranked['score'], 0][last:last + 2].mean(), 0.01, 0.99))
            results[name] = CategoryScore(
                count, float(reported.mean()) if len(reported) else None, int(reported.sum()) / max(1, count),
                _average_precision(ranked, objects, np.ones(len(objects), int)) if count else 0.0, f1, threshold, best)
        return results

    def intervals(self, draws: int = 200) -> dict[str, NDArray[np.float64]]:
        """95% bootstrap intervals over frames."""
        random, count = np.random.default_rng(0), len(self.frames)
        drawn = [self.summary(random.multinomial(count, np.full(count, 1 / count))) for _ in range(draws)]
        return {key: np.quantile([one[key] for one in drawn], [0.025, 0.975]) for key in drawn[0]}

    def _note(self, row: int, column: int, frame: LabelledImage, hits: Sequence[Hit]) -> None:
        own = frame.names == self.names[column]
        self.present[row, column] = (own & ~frame.crowd & (frame.areas >= self._smallest_area)).any()
        self.absent[row, column] = not own.any()
        if hits:
            best = max(hits, key=lambda hit: hit.score)
            centre = np.add(best.box[:2], best.box[2:]) / 2
            boxes = frame.boxes[own & ~frame.crowd]
            self.pointed[row, column] = ((boxes[:, :2] <= centre) & (centre <= boxes[:, 2:])).all(axis=1).any()
            self.best[row, column] = best.score
            self.known[row, column] = any(hit.known for hit in hits)


def _coco_matches(chosen: Sequence[LabelledImage], names: Sequence[str], hits: Hits,
                  smallest_area: float) -> list[tuple[NDArray, NDArray]]:
    """For each category: its hits as `_RANKED`, the best first, and each frame's number of true objects."""
    def coco(entries: list[dict]) -> COCO:
        result = COCO()
        result.dataset = {
            'images': [{'id': row} for row in range(len(chosen))], 'categories': [{'id': n} for n in range(len(names))],
            'annotations': [{'id': number, **entry} for number, entry in enumerate(entries, 1)]}
        result.createIndex()
        return result

    def entry(row: int, name: str, box: Sequence[float], **more: float) -> dict:
        x0, y0, x1, y1 = map(float, box)
        return {'image_id': row, 'category_id': names.index(name), 'bbox': [x0, y0, x1 - x0, y1 - y0],
                'area': (x1 - x0) * (y1 - y0), 'iscrowd': 0, **more}

    truth = [entry(row, name, box, area=float(area), iscrowd=int(crowd)) for row, frame in enumerate(chosen)
             for box, name, area, crowd in zip(frame.boxes, frame.names, frame.areas, frame.crowd, strict=True)
             if name in names]
    found = [entry(row, hit.name, hit.box, score=hit.score, known=hit.known)
             for row, frame in enumerate(chosen) for hit in hits[frame.path]]
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(coco(truth), coco(found), 'bbox')
        evaluation.params.iouThrs, evaluation.params.maxDets = np.array([SAME_OBJECT]), [100]
        evaluation.params.areaRng, evaluation.params.areaRngLbl = [[smallest_area, 1e10]], ['all']
        evaluation.evaluate()
    matches = []
    for column in range(len(names)):
        objects, ranked = np.zeros(len(chosen)), []
        for result in filter(None, evaluation.evalImgs[column * len(chosen):(column + 1) * len(chosen)]):
            objects[result['image_id']] = np.sum(np.asarray(result['gtIgnore']) == 0)
            ranked += [(result['image_id'], found[id - 1]['score'], match > 0, found[id - 1]['known'])
                       for id, match, ignored in zip(result['dtIds'], result['dtMatches'][0], result['dtIgnore'][0],
                                                     strict=True) if not ignored]
        matches.append((np.array(sorted(ranked, key=lambda hit: -hit[1]), _RANKED), objects))
    return matches


def _average_precision(ranked: NDArray, objects: NDArray, counts: NDArray[np.int_]) -> float:
    """COCO's 101-point average, with each frame counted `counts` times."""
    true, total = np.cumsum(counts[ranked['frame']] * ranked['right']), np.cumsum(counts[ranked['frame']])
    precision = np.maximum.accumulate((true / np.maximum(total, 1))[::-1])[::-1]
    reached = np.searchsorted(true / (counts @ objects), np.linspace(0, 1, 101))
    return float(np.append(precision, 0)[reached].mean())
