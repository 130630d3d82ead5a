"""A question put to all the instances of a map: its answers, and what only came close."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from novelty_perception.detection import second_look
from novelty_perception.memory import association, instances
from novelty_perception.memory.answers import Answer, answer_for
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.survey import Survey
from novelty_perception.recognition.questions import Question
from novelty_perception.space import relations


@dataclass(frozen=True)
class SearchConfig:
    near_misses: int = 3
    hopeless: float = -5.0  # logit below which a thing is not worth the drive
    moves_checked: int = 8  # of the best answers, for being one object at two places


CONFIG = SearchConfig()


@dataclass(frozen=True)
class Search:
    """Use it while the map holds still."""

    instance_map: InstanceMap
    survey: Survey
    in_view: Collection[int]  # ids
    live: bool = False
    max_age: float | None = None  # seconds

    def answers(self, question: Question) -> list[Answer]:
        """Best first."""
        found = self._named(question)
        shortfalls = self._shortfalls(question, found)
        return self.ranked([one for id, one in found.items() if id not in shortfalls], question)

    def near_misses(self, question: Question) -> list[Answer]:
        """What is right but for its place, its age or its description, and then what looks most like it."""
        found, labeller = self._named(question), self.instance_map.labeller
        misses = [replace(found[id], shortfall=why) for id, why in self._shortfalls(question, found).items()]
        others = [one for id, one in self.instance_map.instances.items() if id not in found and one.extent
                  and not (one.is_faded or labeller.given(one)
                           or any(labeller.denies(one, name) for name in question.wanted))]
        logits = self._logits(question, others)
        for row in np.argsort(-logits)[:CONFIG.near_misses]:
            if logits[row] >= CONFIG.hopeless:
                label = labeller.recognizer.asking([question.name] if question.name else []).candidate_for(
                    others[row].views.fused, question.wanted)
                misses.append(replace(answer_for(others[row], label), shortfall=self._doubt(others[row], logits[row])))
        return [replace(one, seen_now=one.id in self.in_view) for one in misses[:CONFIG.near_misses]]

    def unread(self, question: Question, most: int) -> list[Instance]:
        """The likeliest answers that have a better view than any that has had a second look."""
        unread = [one for one in self.instance_map.unread() if one.unread is next((
            view for view in one.views.each if view.has_picture or view.view.second_look is not None), False)]
        best = self._logits(question, unread)
        return [unread[row] for row in np.argsort(-best)[:most] if best[row] >= second_look.CONFIG.hopeless]

    def ranked(self, answers: Collection[Answer], question: Question | None = None) -> list[Answer]:
        """Those with a place first; then the nearest if that was asked, or else those seen now, and the surest."""
        found = sorted((replace(one, seen_now=True) if one.id in self.in_view else one for one in answers),
                       key=lambda one: 4 * (one.extent is None) - 2 * one.seen_now - one.score)
        if question and question.nearest and len(route := self.survey.route):
            return sorted(found,
                          key=lambda one: np.linalg.norm((one.extent.centre - route[-1])[:2]) if one.extent else np.inf)
        best = [self.instance_map.instances[one.id] for one in found[:CONFIG.moves_checked]]
        for rank, old in enumerate(best):  # it may have been moved, though its old place has not been seen empty yet
            newer = [row for row in range(rank + 1, len(best)) if association.may_have_moved(
                best[row], old, self.instance_map.similarity)]
            if newer:
                row = max(newer, key=lambda row: best[row].last_time)
                best[rank], best[row], found[rank], found[row] = best[row], old, found[row], found[rank]
        return found

    def _named(self, question: Question) -> dict[int, Answer]:
        """By id. The answers for learned categories are at hand; for a name, what may bear it is judged anew."""
        instance_map = self.instance_map
        found = {id: one for category in question.categories for id, one in instance_map.answers[category].items()}
        if question.name:
            labeller = instance_map.labeller.asking(question.name)
            others = [one for id, one in instance_map.instances.items() if one.is_confirmed and id not in found]
            logits = labeller.recognizer.best_logits([one.views.fused for one in others], [question.name.label])
            others = list(compress(others, logits >= 0))
            found |= {one.id: answer_for(one, label) for one, label in zip(others, labeller.labels(others), strict=True)
                      if label.category == question.name.label}
        return {id: one for id, one in found.items() if one.extent or id in self.in_view}

    def _logits(self, question: Question, among: list[Instance]) -> np.ndarray:
        recognizer = self.instance_map.labeller.recognizer.asking([question.name] if question.name else [])
        return recognizer.best_logits([one.views.fused for one in among], question.wanted)

    def _shortfalls(self, question: Question, found: Mapping[int, Answer]) -> dict[int, str]:
        """By id: why each of these things of the right kind is no answer."""
        if not (found and (question.place or question.description is not None or self.live or self.max_age)):
            return {}
        misplaced, reasons = self._misplaced(question, found) if question.place else {}, {}
        for id in found:
            instance = self.instance_map.instances[id]
            age = 0 if id in self.in_view else self.survey.age(instance.last_stamp, instance.last_time)
            if not question.fits(instance.views.fused):
                reasons[id] = 'It does not fit the description.'
            elif id in misplaced:
                reasons[id] = misplaced[id]
            elif id not in self.in_view and (self.live or age > (self.max_age or np.inf)):
                reasons[id] = f'It was last seen {age:.0f} s ago.'
        return reasons

    def _misplaced(self, question: Question, found: Mapping[int, Answer]) -> dict[int, str]:
        place = question.place
        assert place
        if place.landmark is None:
            floors = {id: one.base_pose[2, 3] if one.base_pose is not None else self.survey.floor
                      for id, one in found.items()}
            return {id: f'It is not {place.words}.' for id, one in found.items()
                    if not (one.extent and relations.is_on_the_floor(one.extent, floors[id]))}
        landmarks = [one for one in replace(self, live=False, max_age=None).answers(place.landmark) if one.extent]
        reason = f'It is not {place.words}.' if landmarks else f'No {place.landmark.subject} is remembered.'
        return {id: reason for id, one in found.items() if not any(
            one.extent and other.extent and other.id != id and relations.holds(place.relation, one.extent, other.extent)
            for other in landmarks)}

    def _doubt(self, instance: Instance, logit: float) -> str:
        label, best = self.instance_map.labels[instance.id], instance.views.each[0]
        if not instance.is_confirmed and logit >= 0:
            return 'Only one frame has shown it.'
        if label.category:
            return f'It is taken for {label.category}.'
        if best.cut:
            return "The frame's edge cut it off."
        if best.view.pixels < instances.CONFIG.full_resolution:
            return f'It was seen only from afar, at {best.view.pixels:.0f} pixels.'
        return f'It looks more like {label.guess}.' if label.guess else 'The sides that were seen are unlike it.'
