"""Robots with no transport: their replicas meet when a test says so."""

from itertools import permutations

from novelty_perception.fleet.categories import Categories
from novelty_perception.fleet.rejections import SharedRejections
from novelty_perception.fleet.remembered import Instances
from novelty_perception.memory import Memory
from support.scripted import PARENTS, ScriptedPerception


class Robot:
    def __init__(self, folder, **settings):
        self.sight = ScriptedPerception(folder, map_id='lab', **settings)
        self.store, self.memory = self.sight.store, Memory(self.sight)
        self.restart()

    def restart(self):
        self.memory.close()
        self.memory = Memory(self.sight)
        self.replicas = Categories(self.sight), SharedRejections(self.sight), Instances(self.sight, self.memory)
        self.categories, self.rejections, self.instances = self.replicas

    def names(self):
        return {one.name for one in self.store.snapshot().categories} - set(PARENTS)

    def things(self):
        """By uid."""
        with self.memory.held(writes=False) as instance_map:
            return {one.uid: one for one in instance_map.instances.values()}


def pull(into, source):
    """Returns how many items were fetched."""
    for replica in (into, source):
        replica.refresh()
    offered, fetched = into.accepted(source.versions), 0
    while keys := into.wanted(offered):
        items = source.read(keys, 2**30)
        into.receive(items)
        fetched += len(items)
        for key in keys:
            del offered[key]
    return fetched


def meet(*robots):
    """Until none fetches anything more. Returns how many items they fetched."""
    counts = []
    while counts[-2:] != [0, 0]:  # a forget needs no fetch
        assert len(counts) < 8, 'they go on fetching'
        counts.append(sum(pull(*pair) for first, second in permutations(robots, 2)
                          for pair in zip(first.replicas, second.replicas, strict=True)))
    return sum(counts)
