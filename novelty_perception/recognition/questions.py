"""A user's phrase to what is sought: learned categories, a name, and a description that an answer must fit."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from rapidfuzz import process
from rapidfuzz.distance import OSA

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models.contracts import ImageTextModel
from novelty_perception.names import clean_name
from novelty_perception.recognition.language import Name
from novelty_perception.recognition.vocabulary import Vocabulary, prompt
from novelty_perception.vectors import Vectors
from novelty_perception.views import View

_OPENING = re.compile(r"^(?:where(?: is|'s| are)|find) ", re.IGNORECASE)
_DETERMINER = re.compile(r'^(?:the|an?|some|any|my|our|your|his|her|their) ', re.IGNORECASE)
_RELATIONS = {'on top of': 'on', 'on': 'on', 'inside': 'in', 'in front of': 'near', 'in': 'in', 'under': 'under',
              'underneath': 'under', 'beneath': 'under', 'below': 'under', 'above': 'above', 'over': 'above',
              **dict.fromkeys(('near', 'next to', 'close to', 'beside', 'behind', 'by', 'at'), 'near')}
_PLACE = re.compile(rf'(?: (?:that|which) is)? ({"|".join(_RELATIONS)}) ((?:the|an?|my|our) .+|\w+$)', re.IGNORECASE)
_NEAREST = re.compile(r'^(?:nearest|closest) ', re.IGNORECASE)
_DETAIL = re.compile(r' (?:with|without|that|which|full of) .+', re.IGNORECASE)
_ADJECTIVES = """
    red orange yellow green blue purple violet pink brown beige black white grey gray silver gold golden turquoise teal
    navy cream dark light bright pale colourful colorful transparent clear striped spotted dotted checked plain shiny
    big large small little tiny huge tall short long wide narrow thick thin round square flat old new broken dirty clean
    empty full open closed folded wooden plastic metal metallic steel glass ceramic paper cardboard leather rubber and
"""
_QUALITIES = re.compile(f'^(?:(?:{"|".join(_ADJECTIVES.split())})[ ,-]+)+', re.IGNORECASE)


@dataclass(frozen=True)
class QuestionConfig:
    synonym: float = 0.5  # cosine from which a lone word means a vocabulary's word, and is not merely related
    letters_per_typo: int = 5
    most_typos: int = 2


CONFIG = QuestionConfig()


@dataclass(frozen=True, eq=False)
class Place:
    """Where an answer must be. Only a memory can tell."""

    relation: str  # on, in, under, above or near
    landmark: 'Question | None'  # None for the floor
    words: str  # as they were typed


@dataclass(frozen=True, eq=False)
class Question:
    subject: str  # the noun, as it was understood
    categories: tuple[str, ...] = ()  # the learned ones that answer it
    name: Name | None = None  # what else does, by its name alone
    is_new: bool = False  # the subject is a plain noun that no category stands for, so it may be learned
    description: Vectors | None = None  # (768,): an answer's second look must not point away from this
    note: str = ''  # a sentence, if the phrase was not taken as it was typed
    is_particular: bool = False  # it asks for one taught instance
    place: Place | None = None
    nearest: bool = False  # the answers are wanted by their distance from the robot

    @property
    def wanted(self) -> tuple[str, ...]:
        """The values of `category` that answer it."""
        return (*self.categories, *([self.name.label] if self.name else []))

    def doubt(self, answers: int) -> str:
        """A sentence, if one object was asked for and there are several answers."""
        has_twins = self.is_particular and answers > 1
        return f'{answers} things look like {self.subject!r}, and cannot be told apart.' if has_twins else ''

    def fits(self, view: View) -> bool:
        return self.description is None or (view.second_look is not None
                                            and bool(view.second_look @ self.description >= 0))


@dataclass(frozen=True)
class Interpreter:
    learned: Callable[[str], list[str]]  # the categories that a name, an alias or a parent stands for
    covers: Callable[[str], bool]  # whether they are all that it means; a few instances of it are not
    stored_names: Callable[[], Iterable[str]]  # all such names
    vocabulary: Vocabulary | None
    text_model: Callable[[], ImageTextModel | None]  # called only for a phrase that needs it

    def understand(self, typed: str) -> Question:
        """Raises INVALID_NAME; and MODEL_UNAVAILABLE for a description that cannot be checked."""
        typed = clean_name(typed)
        asked = _OPENING.sub('', typed).rstrip('?.! ') or typed
        phrase = _DETERMINER.sub('', asked)
        if question := self._learned(typed) or self._learned(asked) or self._known(phrase):
            return question
        if _NEAREST.match(phrase):
            return replace(self.understand(_NEAREST.sub('', phrase)), nearest=True)
        if place := _PLACE.search(asked):
            return self._placed(self.understand(asked[:place.start()]), *place.groups())
        noun = _QUALITIES.sub('', _DETAIL.sub('', phrase))
        if not noun or noun == phrase:
            return self.noun(phrase)
        question, model = self.noun(noun), self.text_model()
        if model is None:
            raise NoveltyError(ErrorCode.MODEL_UNAVAILABLE, f'A description such as {phrase!r} needs SigLIP 2, which '
                               f'is not in use; ask for {question.subject!r}.')
        described, plain = model.embed_texts([prompt(phrase.replace(noun, question.subject)), prompt(question.subject)])
        return replace(question, is_new=False, description=described - plain)

    def names(self, phrases: Iterable[str]) -> tuple[tuple[Name, ...], tuple[str, ...]]:
        """What to seek by name alone in every frame, and a sentence for each phrase that cannot be."""
        names, problems = {}, []
        for phrase in phrases:
            try:
                question = self.understand(phrase)
            except NoveltyError as error:
                if error.code != ErrorCode.MODEL_UNAVAILABLE:
                    raise
                question = None
            if question is None or question.description is not None or question.place:
                problems.append(f'{phrase!r} in the setting names is not sought: that takes nouns, not descriptions.')
            elif not question.wanted:
                problems.append(f'{phrase!r} in the setting names is not sought: it is no word that can be read here.')
            elif question.name:
                names[question.name.label] = question.name
        return tuple(names.values()), tuple(problems)

    def noun(self, noun: str) -> Question:
        if question := self._known(noun):
            return question
        model = self.text_model()
        meant = None if model and all(map(model.knows_word, noun.split())) else self._corrected(noun)
        if meant and (question := self._known(meant)):
            return replace(question, note=f'Taking {noun!r} for {meant!r}.')
        if not (model and self.vocabulary):
            return Question(noun, is_new=True)
        # A word of another language is lost in an English prompt, so it is compared alone.
        word, cosine = self.vocabulary.nearest(model.embed_texts([noun])[0]) if noun.isalpha() else (0, 0.0)
        if cosine < CONFIG.synonym:
            name = Name(noun, None, self.vocabulary.kinds(), model.embed_texts([prompt(noun)])[0])
            return Question(noun, name=name, is_new=True)
        return replace(self._word(noun, word), note=f'Taking {noun!r} for {self.vocabulary.words[word]!r}.')

    def _placed(self, question: Question, preposition: str, noun: str) -> Question:
        """A room is no thing that the memory holds, so it cannot be taken into account."""
        landmark, words, vocabulary = self.understand(noun), f'{preposition} {noun}', self.vocabulary
        word = vocabulary.find(landmark.subject) if vocabulary and not landmark.categories else None
        if landmark.subject.casefold() in ('floor', 'ground'):
            return replace(question, place=Place('on', None, words))
        if not landmark.wanted or (vocabulary and word is not None
                                   and vocabulary.words[vocabulary.roots[word]] == 'place'):
            return replace(question, note=f'{words!r} was not taken into account. {question.note}'.strip())
        return replace(question, place=Place(_RELATIONS[preposition.lower()], landmark, words),
                       note=f'{question.note} {landmark.note}'.strip())

    def _learned(self, noun: str) -> Question | None:
        return Question(noun, tuple(self.learned(noun))) if self.covers(noun) else None

    def _known(self, noun: str) -> Question | None:
        if not self.covers(noun) and self.vocabulary and (word := self.vocabulary.find(noun)) is not None:
            return self._word(noun, word)
        return Question(noun, tuple(categories)) if (categories := self.learned(noun)) else None

    def _word(self, noun: str, word: int) -> Question:
        """A category under any of the word's synonyms stands for it. Those of its kinds are answers too."""
        vocabulary = self.vocabulary
        assert vocabulary
        if synonym := next(filter(self.covers, vocabulary.entries[word].names), None):
            return Question(noun, tuple(self.learned(synonym)))
        kinds = vocabulary.kinds(word)
        narrower = [name for name in self.stored_names() if (own := vocabulary.find(name)) is not None and kinds[own]]
        categories = list(dict.fromkeys(category for name in narrower for category in self.learned(name)))
        return Question(noun, tuple(categories), Name(noun, vocabulary.parent(word), kinds), is_new=True)

    def _corrected(self, noun: str) -> str | None:
        """The nearest name, if the difference may be a slip. One in a number, or in the first letter, is meant."""
        names = [name for name in (*self.stored_names(), *(self.vocabulary.spellings if self.vocabulary else ()))
                 if name[0].casefold() == noun[0].casefold()]
        nearest = process.extractOne(noun, names, scorer=OSA.distance, processor=str.casefold,
                                     score_cutoff=min(CONFIG.most_typos, len(noun) // CONFIG.letters_per_typo))
        return nearest[0] if nearest and re.fullmatch(r'[^\W\d_]+(?:[ -][^\W\d_]{3,})*', noun) else None
