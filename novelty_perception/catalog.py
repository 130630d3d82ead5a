"""Keeps a recognizer in step with the store, refitting only what a change touches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from threading import Lock

from novelty_perception.category import Category, DropReason
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.learning.example_looks import ExampleLooks
from novelty_perception.learning.rebuilding import rebuilt
from novelty_perception.learning.validation import skipped_sentence
from novelty_perception.models.contracts import Backend, ImageTextModel
from novelty_perception.names import name_key
from novelty_perception.progress import Progress
from novelty_perception.recognition.appearance import Appearance
from novelty_perception.recognition.category_model import CategoryModel
from novelty_perception.recognition.decision import DecisionModel
from novelty_perception.recognition.language import Language, Name
from novelty_perception.recognition.lineage import ancestors
from novelty_perception.recognition.meaning_cache import MeaningCache
from novelty_perception.recognition.recognizer import Member, Recognizer
from novelty_perception.recognition.schemes import Child, Scheme, Trained, train_instance
from novelty_perception.recognition.svm_cache import SvmCache
from novelty_perception.recognition.word_scores import WordScorer
from novelty_perception.settings import Settings
from novelty_perception.store import CategoryStore, Snapshot


@dataclass(frozen=True, eq=False)
class Knowledge:
    """The store at one moment, ready for use."""

    snapshot: Snapshot
    settings: Settings
    members: dict[Category, Member | str]  # each stored category, or the sentence that says why it is unusable
    names: Sequence[Name]
    recognizer: Recognizer

    def holds_for(self, snapshot: Snapshot, settings: Settings, names: Sequence[Name]) -> bool:
        return self.snapshot is snapshot and self.settings == settings and self.names is names

    def member(self, name: str) -> Member:
        """By its exact stored name."""
        member = next((member for category, member in self.members.items() if category.name == name),
                      f'The category {name!r} was forgotten just now.')
        if isinstance(member, str):
            raise NoveltyError(ErrorCode.INVALID_CATEGORY_FILE, member)
        return member


class Catalog:
    def __init__(self, store: CategoryStore, backend: Backend, decision: DecisionModel, language: Language | None,
                 progress: Progress) -> None:
        self.language = language
        self._store, self._backend, self._decision, self._progress = store, backend, decision, progress
        self._cache = SvmCache(store.folder, backend.model_id)
        self._lock, self._reading = Lock(), Lock()
        self._looks, self._meanings = ExampleLooks(store), MeaningCache(store.folder, language) if language else None
        self._read: set[Category] = set()  # those whose examples have had their second looks
        self._knowledge: Knowledge | None = None
        self._trained: dict[bytes, Trained] | None = None  # the SVMs of the last fit

    def current(self, settings: Settings, names: Sequence[Name], threads: int, *, wait: bool = True) -> Knowledge:
        """Without `wait`, the previous state serves while another thread refits, so that frames keep coming."""
        known = self._knowledge
        if known and (known.holds_for(self._store.snapshot(), settings, names) or (not wait and self._lock.locked())):
            return known
        with self._lock:
            known, snapshot = self._knowledge, self._store.snapshot()
            if known is None or not known.holds_for(snapshot, settings, names):
                known = self._knowledge = self._fit(snapshot, settings, names, threads, known)
            return known

    def read_examples(self, model: ImageTextModel, threads: int) -> None:
        """Give the examples of each category in use their second looks, unless another thread is at it."""
        known = self._knowledge
        unread = [one for one in known.members if one not in self._read] if known else []
        if not (known and unread and self._reading.acquire(blocking=False)):
            return
        read, self._read = {}, self._read & known.members.keys()
        try:
            for done, category in enumerate(unread):
                member = known.members[category]
                if isinstance(member, Member) and self._looks.read(category, member.child.embeddings, model):
                    read[category] = self._with_meaning(category, member)
                    self._progress.step('reading examples', done + 1, len(unread))
                self._read.add(category)
        finally:
            if read:
                self._take_in(read, threads)
            self._reading.release()

    def skipped(self) -> tuple[str, ...]:
        """Why each category that is still in the store was left out of the last fit."""
        members = self._knowledge.members if self._knowledge else {}
        return tuple(member for member in map(members.get, self._store.snapshot().categories)
                     if isinstance(member, str))

    def _take_in(self, read: dict[Category, Member], threads: int) -> None:
        with self._lock:
            assert self._knowledge
            known = replace(self._knowledge, members=self._knowledge.members | read)
            self._knowledge = self._fit(known.snapshot, known.settings, known.names, threads, known)
            self._looks.save(one.child.embeddings for one in known.members.values() if isinstance(one, Member))

    def _fit(self, snapshot: Snapshot, settings: Settings, names: Sequence[Name], threads: int,
             before: Knowledge | None) -> Knowledge:
        earlier = before.members if before else {}
        members = {category: earlier.get(category) or self._member(category, threads)
                   for category in snapshot.categories}
        usable = {category: _in_its_family(member, category, snapshot)
                  for category, member in members.items() if isinstance(member, Member)}
        kinds = tuple(member for member in usable.values() if member.views is None)
        reusable = self._cache.load() if self._trained is None else self._trained
        scheme = self._scheme(settings).fit([member.child for member in kinds], reusable) if kinds else None
        self._trained = dict(scheme.trained_) if scheme else {}
        instances = {category: self._with_appearance(member, kinds, reusable)
                     for category, member in usable.items() if member.views}
        if self._trained and self._trained.keys() != reusable.keys():
            self._cache.save(self._trained)
        words = None
        if self.language and self._meanings:
            self._meanings.save()
            meanings = [(member.child.parent, member.meaning) for member in kinds if member.meaning]
            families = [self.language.family(parent, [meaning for own, meaning in meanings if own == parent])
                        for parent in (scheme.parents_ if scheme else ())]
            words = WordScorer(self.language, [meaning for _, meaning in meanings], families, names)
        recognizer = Recognizer(kinds, scheme, self._decision, words, tuple(names), tuple(instances.values()),
                                self._backend.background.context_dims)
        return Knowledge(snapshot, settings, members | usable | instances, names, recognizer)

    def _scheme(self, settings: Settings) -> Scheme:
        return Scheme(settings.scheme, self._backend.background, self._backend.kinship,
                      sensitivity=settings.sensitivity, calibrated=settings.thresholds == 'calibrated',
                      reject_background=settings.reject_background)

    def _with_appearance(self, instance: Member, kinds: Sequence[Member], reusable: dict[bytes, Trained]) -> Member:
        """Its SVM meets what else was in its photos, and the other members of its category."""
        assert instance.views and self._trained is not None
        negatives = [kind.child.embeddings for kind in kinds if kind.child.lineage[:1] == instance.child.lineage[1:2]]
        negatives += [instance.counters.embeddings] if instance.counters else []
        key, svm = train_instance(instance.views.embeddings, negatives, self._backend.background, reusable)
        self._trained[key], examples = svm, instance.child.embeddings
        return replace(instance, appearance=Appearance(instance.views, instance.counters, svm.direction, len(examples),
                                                       self._looks.of(examples)))

    def _member(self, category: Category, threads: int) -> Member | str:
        try:
            if category.model_id != self._backend.model_id:
                category = rebuilt(category, self._store, self._backend, threads, self._progress)
            model = CategoryModel.from_arrays(category.arrays, self._backend.background)
        except NoveltyError as error:
            if error.code == ErrorCode.CANCELLED:
                raise
            return skipped_sentence(category, error)
        unlike = sum(example.dropped == DropReason.OUTLIER for example in category.examples)
        child = Child('', model.embeddings, unlike / (unlike + len(model.embeddings)))
        return self._with_meaning(category, Member(category.name, category.parent or category.name, model.codebook,
                                                   child,
                                                   None, model.views, model.counters, category.threshold))

    def _with_meaning(self, category: Category, member: Member) -> Member:
        if not self._meanings or member.views:
            return member
        embeddings = member.child.embeddings
        return replace(member, meaning=self._meanings.meaning((category.name, *category.aliases), embeddings,
                                                              self._looks.of(embeddings)))


def _in_its_family(member: Member, category: Category, snapshot: Snapshot) -> Member:
    """A kind of another category competes among that one's siblings, under the parent at the top."""
    chain = [category, *ancestors(category, snapshot.by_key)]
    family = chain[-1].parent or chain[-1].name
    place = name_key(family), chain[-1].parent is not None, tuple(name_key(one.name) for one in chain)
    if place == (member.child.parent, member.child.has_parent, member.child.lineage) and family == member.family:
        return member
    return replace(member, family=family,
                   child=replace(member.child, parent=place[0], has_parent=place[1], lineage=place[2]))
