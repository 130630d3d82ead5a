"""Which of a bag's TF topics are the camera's own. Robots of one kind use the same frame names on different topics."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, combinations

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.space.links import with_ancestors

Links = Mapping[str, Collection[tuple[str, str]]]  # by topic, its pairs of parent and child frame


def is_static_topic(topic: str) -> bool:
    return topic.endswith('static')


def named_tf_topics(links: Links, names: Sequence[str]) -> list[str]:
    """Those that the user named, each with its static topic."""
    trees = sorted(set(map(_tree_of, links)))
    for name in names:
        if _tree_of(name) not in trees:
            cure = f'give --tf-topic one of {", ".join(trees)}' if trees else 'record /tf and /tf_static'
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The bag has no TF on {name}; {cure}.')
    return sorted(topic for topic in links if _tree_of(topic) in map(_tree_of, names))


def own_tf_topics(links: Links, frames: Collection[str], camera: str, image_topics: Collection[str]) -> list[str]:
    """The topics that lead up from `frames`, for the image topic `camera`. No two of them place the same frame.

    The camera's namespaces come first, the innermost before all. Raises INVALID_ARGUMENT if the rest is ambiguous.
    """
    needed = with_ancestors(frames, chain(*links.values()))
    placed: dict[str, set[str]] = defaultdict(set)  # by tree
    for topic, own in links.items():
        placed[_tree_of(topic)] |= {child for _, child in own} & needed
    trees = sorted((tree for tree in placed if placed[tree]), key=len, reverse=True)
    chosen: list[str] = []

    def fits(tree: str) -> bool:
        return not any(placed[tree] & placed[other] for other in chosen)

    for tree in trees:
        if tree.endswith('/tf') and _absolute(camera).startswith(_namespace_of(tree)) and fits(tree):
            chosen.append(tree)
    others = sorted(filter(fits, trees))
    if (any(placed[first] & placed[second] for first, second in combinations(others, 2))
            or any(_is_another_robots(tree, camera, image_topics) for tree in others)):
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'The bag does not show which TF is that of {camera}; give '
                           f'--tf-topic for each of {", ".join(sorted(chosen + others))} that is.')
    return sorted(topic for topic in links if _tree_of(topic) in chosen + others)


def _is_another_robots(tree: str, camera: str, image_topics: Collection[str]) -> bool:
    """Its namespace is not the camera's, and either has images of its own or differs from that only in a number."""
    namespace, camera = _namespace_of(tree), _absolute(camera)
    return not camera.startswith(namespace) and (
        any(_absolute(topic).startswith(namespace) for topic in image_topics)
        or re.sub(r'\d', '', camera).startswith(re.sub(r'\d', '', namespace)))


def _tree_of(topic: str) -> str:
    """/r1/tf and /r1/tf_static are one tree."""
    return _absolute(topic).removesuffix('_static')


def _namespace_of(topic: str) -> str:
    return topic.rpartition('/')[0] + '/'


def _absolute(topic: str) -> str:
    """ROS 1 may record a topic without its leading slash."""
    return '/' + topic.lstrip('/')
