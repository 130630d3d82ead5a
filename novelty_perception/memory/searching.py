"""A question put to all the instances of a map: its answers, and what only came close."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from novelty_perception.memory import measurements, scoring
from novelty_perception.memory.answers import Answer, answer_for
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.labelling import BATCH, Labeller
from novelty_perception.memory.survey import Survey
from novelty_perception.recognition.questions import Question
from novelty_perception.space import relations

_NEAR_MISSES = 3
_HOPELESS = 0.01  # score below which a thing is not worth the drive


@dataclass(frozen=True)
class Search:
    """Use it while the map holds still."""

    instance_map: InstanceMap
    survey: Survey
    in_view: Collection[int]  # ids
    unread: Collection[int]  # ids of those that are judged only once their first closer look, now under way, is in
    live: bool = False
    max_age: float | None = None  # seconds

    def answers(self, question: Question) -> list[Answer]:
        """Best first, or the nearest first if that was asked."""
        found = self._of_the_kind(question)
        shortfalls = self._shortfalls(question, found)
        found = self._newest_place_first(self._against_rivals(
            self.ranked([one for one in found if one.id not in shortfalls])))
        if question.nearest and len(route := self.survey.route):
            found.sort(key=lambda one: np.linalg.norm((one.extent.centre - route[-1])[:2]) if one.extent else np.inf)
        return found

    def near_misses(self, question: Question) -> list[Answer]:
        """What is right but for its place, its age or its description, and then what looks most like it."""
        found, labeller = self.ranked(self._of_the_kind(question)), self._labeller(question)
        shortfalls, ids = self._shortfalls(question, found), {one.id for one in found}
        misses = [replace(one, shortfall=shortfalls[one.id]) for one in found if one.id in shortfalls]
        others = [one for one in next(self._likeliest(question), ()) if one.id not in ids and one.extent
                  and not (labeller.given(one) or any(labeller.denies(one, name) for name in question.wanted))]
        chances = expit(labeller.logits(others, question.wanted)) if others and question.wanted else np.zeros((0, 1))
        for row in np.argsort(-chances.max(axis=1))[:_NEAR_MISSES]:
            if chances[row].max() >= _HOPELESS:
                label = labeller.recognizer.candidate(int(chances[row].argmax()), float(chances[row].max()))
                misses.append(replace(answer_for(others[row], label), shortfall=self._doubt(others[row]),
                                      seen_now=others[row].id in self.in_view))
        return misses[:_NEAR_MISSES]

    def ranked(self, answers: Collection[Answer]) -> list[Answer]:
        """Those with a place first, and then the surest."""
        return sorted((replace(one, seen_now=True) if one.id in self.in_view else one for one in answers),
                      key=lambda one: (one.extent is None, -one.score))

    def _labeller(self, question: Question) -> Labeller:
        return self.instance_map.labeller.asking(question.name) if question.name else self.instance_map.labeller

    def _of_the_kind(self, question: Question) -> list[Answer]:
        """All that bear the question's noun. It stops at the first batch of the likeliest that holds none."""
        labeller, size, found = self._labeller(question), self.instance_map.size, []
        labels = labeller.labels if question.name else self.instance_map.likeliest_labels
        for batch in self._likeliest(question):
            new = [answer_for(one, label) for one, label in zip(batch, labels(batch), strict=True)
                   if label.category in question.wanted and labeller.stands_out(one, label, size)]
            if not new:
                break
            found += new
        return found

    def _likeliest(self, question: Question) -> Iterator[list[Instance]]:
        """All instances that may be answers, in batches. In a large map, plain cosines put the likeliest first."""
        instances = [one for id, one in self.instance_map.instances.items()
                     if one.is_there and (one.voxels or id in self.in_view) and id not in self.unread]
        if len(instances) > BATCH:
            cosines = scoring.rough_cosines(self.instance_map.labeller.recognizer, instances, question)
            cosines = (cosines - cosines.mean(axis=0)) / (cosines.std(axis=0) + 1e-6)
            best = np.where([bool(one.given_name) for one in instances], np.inf, cosines.max(axis=1, initial=-np.inf))
            instances = [instances[row] for row in np.argsort(-best)]
        return (instances[start:start + BATCH] for start in range(0, len(instances), BATCH))

    def _against_rivals(self, ranked: Sequence[Answer]) -> list[Answer]:
        """Each scored as what it is in this list: a later answer must also stand beside the better ones."""
        named = [one for one in ranked if one.score == 1]  # a user's word needs no rival, and is none
        if not (others := [one for one in ranked if one.score < 1]):
            return named
        weights, logits = self.instance_map.weights, logit([one.score for one in others])
        logits += weights.logits(scoring.LATER, scoring.rivalry_terms(
            logits, [self.instance_map.instances[one.id] for one in others]))
        least = weights.threshold(scoring.LATER, self.instance_map.size)
        return self.ranked([*named, *(replace(one, score=float(expit(own))) for one, own in zip(
            others, logits, strict=True) if own >= least or one is others[0])])

    def _newest_place_first(self, found: list[Answer]) -> list[Answer]:
        """The best answer may have been moved, though its old place has not been seen empty yet."""
        later = [self.instance_map.instances[one.id] for one in found[1:BATCH] if one.extent]
        if later:
            logits = self.instance_map.succession(later, [self.instance_map.instances[found[0].id]])
            if logits.max() > 0:
                found.insert(0, found.pop(1 + int(logits.argmax())))
        return found

    def _shortfalls(self, question: Question, found: Sequence[Answer]) -> dict[int, str]:
        """By id: why each of these things of the right kind is no answer."""
        if not (found and (question.place or question.description is not None or self.live or self.max_age)):
            return {}
        misplaced, reasons = self._misplaced(question, found) if question.place else {}, {}
        for id in (one.id for one in found):
            instance = self.instance_map.instances[id]
            age = 0 if id in self.in_view else self.survey.age(instance.last_stamp, instance.last_time)
            if not question.fits(instance.view):
                reasons[id] = 'It does not fit the description.'
            elif id in misplaced:
                reasons[id] = misplaced[id]
            elif id not in self.in_view and (self.live or age > (self.max_age or np.inf)):
                reasons[id] = f'It was last seen {age:.0f} s ago.'
        return reasons

    def _misplaced(self, question: Question, found: Sequence[Answer]) -> dict[int, str]:
        place = question.place
        assert place
        if place.landmark is None:
            floors = [one.base_pose[2, 3] if one.base_pose is not None else self.survey.floor for one in found]
            return {one.id: f'It is not {place.words}.' for one, floor in zip(found, floors, strict=True)
                    if not (one.extent and relations.is_on_the_floor(one.extent, floor))}
        landmarks = [one for one in replace(self, live=False, max_age=None).answers(place.landmark) if one.extent]
        reason = f'It is not {place.words}.' if landmarks else f'No {place.landmark.subject} is remembered.'
        return {one.id: reason for one in found if not any(
            one.extent and other.extent and other.id != one.id
            and relations.holds(place.relation, one.extent, other.extent) for other in landmarks)}

    def _doubt(self, instance: Instance) -> str:
        label, = self.instance_map.labels([instance])
        if label.category:
            return f'It is taken for {label.category}.'
        if not instance.is_confirmed:
            return 'Only one frame has shown it.'
        if instance.view.pixels < measurements.CONFIG.full_size:
            return f'It was seen only from afar, at {instance.view.pixels:.0f} pixels.'
        return f'It looks more like {label.guess}.' if label.guess else 'The sides that were seen are unlike it.'
