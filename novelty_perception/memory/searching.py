"""A question put to all the instances of a map."""

from itertools import compress

import numpy as np

from novelty_perception.detection.second_look import CONFIG
from novelty_perception.memory.answers import Answer, answer_for
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.instances import Instance
from novelty_perception.recognition.questions import Question


def answers_to(instance_map: InstanceMap, question: Question) -> dict[int, Answer]:
    """By id. The answers for learned categories are at hand; a name has the instances that may bear it judged anew."""
    found = {id: answer for category in question.categories for id, answer in instance_map.answers[category].items()}
    if question.name:
        labeller = instance_map.labeller.asking(question.name)
        others = [one for id, one in instance_map.instances.items() if one.is_confirmed and id not in found]
        logits = labeller.recognizer.best_logits([one.views.fused for one in others], [question.name.label])
        others = list(compress(others, logits >= 0))
        found |= {one.id: answer_for(one, label) for one, label in zip(others, labeller.labels(others), strict=True)
                  if label.category == question.name.label}
    if question.description is None:
        return found
    return {id: answer for id, answer in found.items() if question.fits(instance_map.instances[id].views.fused)}


def unread(instance_map: InstanceMap, question: Question, most: int) -> list[Instance]:
    """The likeliest answers that could have had a second look, and have had none."""
    instances = [one for one in instance_map.unread() if one.views.fused.second_look is None]
    recognizer = instance_map.labeller.recognizer.asking([question.name] if question.name else [])
    best = recognizer.best_logits([one.views.fused for one in instances], question.wanted)
    return [instances[row] for row in np.argsort(-best)[:most] if best[row] >= CONFIG.hopeless]
