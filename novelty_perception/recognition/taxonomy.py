"""Taxonomies that follow appearance: Unknown is only found under a parent whose children look alike."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from novelty_perception.names import MAX_NAME_LENGTH
from novelty_perception.recognition.recognizer import Member
from novelty_perception.vectors import Vectors, unit

_SIBLING_LIKENESS = 0.35  # the least mean cosine between siblings' means, as a share of the back end's kinship


def visual_groups(means: Vectors, kinship: float, count: int | None = None) -> list[list[int]]:
    """Indices of the categories, by their unit means (n, D), in `count` groups or in as many as they fall into."""
    if len(means) < 2:
        return [[index] for index in range(len(means))]
    tree = linkage(means, method='average', metric='cosine').clip(0)
    labels = fcluster(tree, count, 'maxclust') if count else fcluster(tree, 1 - _SIBLING_LIKENESS * kinship, 'distance')
    return sorted(np.flatnonzero(labels == label).tolist() for label in np.unique(labels))


def propose_parents(members: Sequence[Member], kinship: float, count: int | None = None) -> dict[str, str | None]:
    """Each member's parent by appearance; one that resembles no other keeps its parent only if no group has taken it.

    A group takes the parent that most of its members have now, or else is named after its first member.
    """
    groups = [[members[index] for index in group]
              for group in visual_groups(np.array([member.child.mean for member in members]), kinship, count)]
    parents: dict[str, str | None] = {member.name: None for member in members}
    for group in sorted(groups, key=lambda group: -max(Counter(member.parent for member in group).values())):
        free = Counter(member.parent for member in group if member.has_parent and member.parent not in parents.values())
        if len(group) > 1 or free:
            name = free.most_common(1)[0][0] if free else f'like {group[0].name}'[:MAX_NAME_LENGTH]
            parents |= {member.name: name for member in group}
    return parents


def suggest_parent(embeddings: Vectors, members: Sequence[Member], kinship: float) -> str | None:
    """The parent whose children these examples resemble most, if they resemble any enough."""
    mean = unit(embeddings.mean(axis=0))
    families: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        if member.has_parent:
            families[member.child.parent].append(member)
    likeness = {kin[0].family: float(np.mean([member.child.mean @ mean for member in kin]))
                for kin in families.values()}
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best and likeness[best] >= _SIBLING_LIKENESS * kinship else None
