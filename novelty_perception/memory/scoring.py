"""The one score for an answer: the logit that an instance is what was asked for, against "that is not here"."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from novelty_perception.memory import existence, measurements
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.weights import MapWeights
from novelty_perception.recognition import decision
from novelty_perception.recognition.decision import Evidence, Terms, category_logits, word_shares
from novelty_perception.recognition.language import Language, log_chance
from novelty_perception.recognition.questions import Question
from novelty_perception.recognition.recognizer import Recognizer
from novelty_perception.vectors import Scores, Vectors, squash

# The sets of weights, by what has read an instance.
FULL, LIGHT, PHOTOS = 'answer', 'answer without a second look', 'answer without language'
LATER = 'later answer'  # the weights for what better answers take off a score
_RIVALS = 64  # the best answers, whose looks the others are compared with
_SUREST = 8.0  # logits of the frame's decision either way
_COSINE_SCALE = 50  # so that this term is of about the size of the others


@dataclass(frozen=True)
class Scored:
    """k instances, against the c categories, names and taught instances of a recognizer."""

    evidence: Evidence
    terms: Terms  # each (k, c), (k, 1) or (c,)
    keys: NDArray[np.str_]  # (k,): which weights hold for each

    def logits(self, weights: MapWeights) -> Scores:
        """(k, c), as each category's own threshold and counter-examples leave them."""
        logits = np.zeros_like(self.terms['decision'])
        for key in set(self.keys.tolist()):
            logits[self.keys == key] = weights.logits(key, self.terms)[self.keys == key]
        learned = self.evidence.children.margin.shape[1]
        logits[:, :learned] = self.evidence.limited(logits[:, :learned], decision.CONFIG)
        return logits


def key_for(recognizer: Recognizer, instance: Instance) -> str:
    return PHOTOS if recognizer.language is None else LIGHT if instance.view.second_look is None else FULL


def score(recognizer: Recognizer, instances: Sequence[Instance]) -> Scored:
    """For one instance or more.

    The first term is the frame's own decision on an instance's mean view: codebooks, SVMs, words and taught looks.
    Words count again for a name, and for a category as far as its examples bear its name out.
    """
    views, keys = [one.view for one in instances], np.array([key_for(recognizer, one) for one in instances])
    evidence, learned = recognizer.evidence(views), len(recognizer.members)
    assert evidence.offsets is not None
    # The categories' own thresholds and counter-examples are applied to the finished score.
    unlimited = replace(evidence, lead=None, offsets=np.r_[np.zeros(learned, np.float32),
                                                           evidence.offsets[learned:]])
    detections = np.array([[one.existence.detections] for one in instances], np.float32)
    terms = {'decision': category_logits(unlimited, recognizer.model).clip(-_SUREST, _SUREST),
             'support': np.log(detections.clip(1, existence.CONFIG.viewpoints)),
             'size': log_chance(np.array([[view.pixels / measurements.CONFIG.full_size] for view in views], np.float32)
                                .clip(max=1))}
    words, language = evidence.language, recognizer.language
    if words is None or language is None:
        return Scored(evidence, terms, keys)

    def columns(categories: Scores | float, names: Scores | float) -> Scores:
        """(k, c), with zero for the taught instances."""
        table = np.zeros_like(terms['decision'])
        table[:, :learned], table[:, learned:learned + len(recognizer.names)] = categories, names
        return table

    cosines = language.cosines(views, _texts(recognizer, language))
    of_words = {'named': columns(1, 1), 'head': log_chance(columns(words.head.name, words.head.asked)),
                'second look': log_chance(columns(words.best.name, words.best.asked)),
                'cosine': _COSINE_SCALE * columns(cosines[:, :learned], cosines[:, learned:]),
                'learned': columns(1, 0)}
    is_named = columns(np.maximum(words.head.trust, words.best.trust) * word_shares(evidence), 1)
    return Scored(evidence, terms | {name: is_named * term for name, term in of_words.items()}, keys)


def _texts(recognizer: Recognizer, language: Language) -> Vectors:
    """(m + n, 768): the text of each category and each name. The first of its words is the broadest."""
    of_words = language.vocabulary.embeddings
    texts = [*(of_words[member.meaning.words.argmax()] for member in recognizer.members if member.meaning),
             *(of_words[name.words.argmax()] if name.text is None else name.text for name in recognizer.names)]
    return np.array(texts, np.float32).reshape(-1, of_words.shape[1])


def rough_cosines(recognizer: Recognizer, instances: Sequence[Instance], question: Question) -> Scores:
    """(k, n): with each category and each word that answers a question. They cost a hundredth of a score."""
    views, columns = [one.view for one in instances], [np.zeros((len(instances), 0), np.float32)]
    if examples := [member.child.embeddings.mean(axis=0) for member in (*recognizer.members, *recognizer.instances)
                    if member.name in question.categories]:
        columns.append(np.array([view.embedding for view in views]) @ np.transpose(examples))
    if (language := recognizer.language) and (name := question.name):
        texts = language.vocabulary.embeddings[name.words] if name.text is None else name.text[None]
        columns.append(language.cosines(views, texts))
    return np.hstack(columns)


def rivalry_terms(logits: Scores, instances: Sequence[Instance]) -> Terms:
    """What speaks against each of a question's answers (k,), which are sorted best first: the better ones.

    A second chair looks like the first and stands apart from it. A false answer seldom does both.
    """
    chances, directions = squash(logits), np.array([one.view.direction for one in instances])
    cosines = np.tril(directions @ directions[:_RIVALS].T, -1)
    nearness, size_ratio = np.zeros((2, len(logits)))
    if placed := [row for row, one in enumerate(instances) if one.extent]:
        centres = np.array([one.extent.centre for one in instances if one.extent])
        lengths = np.array([one.extent.length for one in instances if one.extent])
        better, worse = KDTree(centres).query_pairs(2 * lengths.max(), output_type='ndarray').T
        distances = np.linalg.norm(centres[better] - centres[worse], axis=1)
        np.maximum.at(nearness, np.take(placed, worse), 1 - distances / (lengths[better] + lengths[worse]))
        size_ratio[placed] = np.abs(np.log(lengths / lengths[0]))
    return {'trailing': chances[0] - chances, 'unlike': np.r_[0, 1 - cosines[1:].max(axis=1)]**2,
            'nearness': nearness, 'size ratio': size_ratio}
