"""Keeps a recognizer in step with the store, refitting only what a change touches."""

from dataclasses import dataclass
from threading import Lock

from novelty_perception.category import Category, DropReason
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.learning.rebuilding import rebuilt
from novelty_perception.learning.validation import skipped_sentence
from novelty_perception.models.contracts import Backend
from novelty_perception.names import name_key
from novelty_perception.progress import Progress
from novelty_perception.recognition.category_model import CategoryModel
from novelty_perception.recognition.decision import DecisionModel
from novelty_perception.recognition.recognizer import Member, Recognizer
from novelty_perception.recognition.schemes import Child, Scheme
from novelty_perception.recognition.svm_cache import SvmCache
from novelty_perception.settings import Settings
from novelty_perception.store import CategoryStore, Snapshot


@dataclass(frozen=True, eq=False)
class Knowledge:
    """The store at one moment, ready for use."""

    snapshot: Snapshot
    settings: Settings
    members: dict[Category, Member | str]  # each stored category, or the sentence that says why it is unusable
    recognizer: Recognizer | None  # None while there is no usable category

    def holds_for(self, snapshot: Snapshot, settings: Settings) -> bool:
        return self.snapshot is snapshot and self.settings == settings

    def member(self, name: str) -> Member:
        """By its exact stored name."""
        member = next((member for category, member in self.members.items() if category.name == name),
                      f'The category {name!r} was forgotten just now.')
        if isinstance(member, str):
            raise NoveltyError(ErrorCode.INVALID_CATEGORY_FILE, member)
        return member


class Catalog:
    def __init__(self, store: CategoryStore, backend: Backend, decision: DecisionModel, progress: Progress) -> None:
        self._store, self._backend, self._decision, self._progress = store, backend, decision, progress
        self._cache = SvmCache(store.folder, backend.model_id)
        self._lock = Lock()
        self._knowledge: Knowledge | None = None

    def current(self, settings: Settings, threads: int, *, wait: bool = True) -> Knowledge:
        """Without `wait`, the previous state serves while another thread refits, so that frames keep coming."""
        known = self._knowledge
        if known and (known.holds_for(self._store.snapshot(), settings) or (not wait and self._lock.locked())):
            return known
        with self._lock:
            known, snapshot = self._knowledge, self._store.snapshot()
            if known is None or not known.holds_for(snapshot, settings):
                known = self._knowledge = self._fit(snapshot, settings, threads, known)
            return known

    def skipped(self) -> tuple[str, ...]:
        """Why each category that is still in the store was left out of the last fit."""
        members = self._knowledge.members if self._knowledge else {}
        return tuple(member for member in map(members.get, self._store.snapshot().categories)
                     if isinstance(member, str))

    def _fit(self, snapshot: Snapshot, settings: Settings, threads: int, before: Knowledge | None) -> Knowledge:
        earlier = before.members if before else {}
        members = {category: earlier.get(category) or self._member(category, threads)
                   for category in snapshot.categories}
        usable = [member for member in members.values() if isinstance(member, Member)]
        if not usable:
            return Knowledge(snapshot, settings, members, None)
        scheme = Scheme(settings.scheme, self._backend.background, self._backend.kinship,
                        sensitivity=settings.sensitivity, calibrated=settings.thresholds == 'calibrated',
                        reject_background=settings.reject_background)
        reusable = before.recognizer.scheme.trained_ if before and before.recognizer else self._cache.load()
        scheme.fit([member.child for member in usable], reusable)
        if scheme.trained_.keys() != reusable.keys():
            self._cache.save(scheme.trained_)
        return Knowledge(snapshot, settings, members, Recognizer(usable, scheme, self._decision))

    def _member(self, category: Category, threads: int) -> Member | str:
        try:
            if category.model_id != self._backend.model_id:
                category = rebuilt(category, self._store, self._backend, threads, self._progress)
            model = CategoryModel.from_arrays(category.arrays, self._backend.background)
        except NoveltyError as error:
            if error.code == ErrorCode.CANCELLED:
                raise
            return skipped_sentence(category, error)
        parent = category.parent or category.name
        unlike = sum(example.dropped == DropReason.OUTLIER for example in category.examples)
        return Member(category.name, parent, model.codebook, Child(
            name_key(parent), model.embeddings, unlike / (unlike + len(model.embeddings)), category.parent is not None))
