"""The splits and the scoring of Coppi et al.'s protocol."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.data import photos, splits
from novelty_perception.models.contracts import Background
from novelty_perception.recognition.schemes import Child, Scheme
from novelty_perception.results import Verdict
from novelty_perception.vectors import Vectors

Item = tuple[str, int]  # a data folder, and an image's place in it
Answer = tuple[Verdict, str | None, str | None]  # with the category's folder and the parent
Outcomes = Counter[tuple[str, str, str]]  # (kind of test image, right answer, given answer)

SETS = ('transport', 'scenes', 'desk', 'boats')
# Here the unseen are other animals. The language head has learned from photos of the first parent's children.
ANIMALS = {'root': 'photos', 'unseen': ['crab', 'nautilus', 'starfish', 'trilobite'],
           'parents': {'land mammal': ['dalmatian', 'elephant', 'hedgehog'], 'swimmer': ['dolphin', 'hawksbill']}}
KINDS = ('Known', 'Novel', 'Unseen', 'Clutter')
_PER_UNSEEN_CLASS = 20
_TURNS = 5  # each repeat tests a fifth of the unseen and clutter images, in turn


@dataclass(frozen=True)
class Split:
    parents: Mapping[str, str]  # of every child's folder, left out or not
    train: Mapping[str, Sequence[int]]  # only the children that are learned
    test: Mapping[str, Sequence[int]]
    reject_background: bool

    def items(self) -> list[Item]:
        return [(folder, index) for folder, indices in self.test.items() for index in indices]

    def outcomes(self, answers: Sequence[Answer], parents: Mapping[str, str] | None = None) -> Outcomes:
        """`answers` follow `items`. `parents` stands in for the given taxonomy."""
        parents, outcomes = parents or self.parents, Outcomes()
        for (folder, _), answer in zip(self.items(), answers, strict=True):
            if folder in self.train:
                kind, right = 'Known', _label((Verdict.KNOWN, folder, None))
            elif folder in parents:
                kind, right = 'Novel', _label((Verdict.UNKNOWN, None, parents[folder]))
            else:
                kind, right = 'Clutter' if folder == 'clutter' else 'Unseen', 'Background'
            outcomes[kind, right, _label(answer)] += 1
        return outcomes


def protocol(name: str) -> Iterator[Split]:
    """Children take turns to be left out, at random among the parents."""
    coppi = splits()['coppi']
    taxonomy, random = (coppi['taxonomies'] | {'animals': ANIMALS})[name], np.random.default_rng(0)
    families = {parent: [f'{taxonomy["root"]}/{child}' for child in children]
                for parent, children in taxonomy['parents'].items()}
    strangers = {f'{coppi["unseen"]["root"]}/{category}': range(_PER_UNSEEN_CLASS)
                 for category in taxonomy.get('unseen', coppi['unseen']['categories'])}
    strangers |= {'clutter': range(len(photos('clutter')))}
    turns = {parent: random.permutation(np.arange(coppi['repeats']) % len(kin)) for parent, kin in families.items()}
    for repeat in range(coppi['repeats']):
        train, test = {}, {}
        for parent, kin in families.items():
            for place, folder in enumerate(kin):
                order = random.permutation(len(photos(folder))).tolist()
                test[folder] = order[coppi['train']:coppi['train'] + coppi['test']]
                if len(kin) <= 2 or place != turns[parent][repeat]:
                    train[folder] = order[:coppi['train']]
        parents = {folder: parent for parent, kin in families.items() for folder in kin}
        if name != 'scenes':
            test |= {folder: indices[repeat % _TURNS::_TURNS] for folder, indices in strangers.items()}
        yield Split(parents, train, test, reject_background=name != 'scenes')


def scheme_answers(split: Split, embeddings: Callable[[str], Vectors], background: Background, kinship: float,
                   name: str = 'b-svms/flat', *, calibrated: bool = True, sensitivities: Sequence[float] = (0.5,),
                   parents: Mapping[str, str] | None = None) -> list[list[Answer]]:
    """The SVMs' answers alone, with no codebook, for each sensitivity."""
    folders = list(split.train)
    children = [Child((parents or split.parents)[folder], embeddings(folder)[split.train[folder]])
                for folder in folders]
    tests = np.vstack([embeddings(folder)[list(indices)] for folder, indices in split.test.items()])
    answers, scheme = [], None
    for sensitivity in sensitivities:
        scheme = Scheme(name, background, kinship, sensitivity=sensitivity, calibrated=calibrated,
                        reject_background=split.reject_background).fit(children, scheme and scheme.trained_)
        found = scheme.predict(tests)
        answers.append([(Verdict(verdict), folders[child], scheme.parents_[parent])
                        for verdict, child, parent in zip(found.verdict, found.child, found.parent, strict=True)])
    return answers


def rate(outcomes: Outcomes, kind: str) -> float:
    counts = [(count, right == given) for (its_kind, right, given), count in outcomes.items() if its_kind == kind]
    return sum(count for count, correct in counts if correct) / sum(count for count, _ in counts) if counts else np.nan


def cells(repeats: Sequence[Outcomes], kinds: Sequence[str] = KINDS) -> list[str]:
    """Mean and standard deviation over the repeats."""
    rates = np.array([[rate(outcomes, kind) for kind in kinds] for outcomes in repeats])
    return ['-' if np.isnan(column).any() else f'{column.mean():.3f} ± {column.std():.2f}' for column in rates.T]


def _label(answer: Answer) -> str:
    verdict, folder, parent = answer
    if verdict == Verdict.KNOWN:
        return str(folder).rpartition('/')[2]
    return f'Unknown {parent}' if verdict == Verdict.UNKNOWN else 'Background'
