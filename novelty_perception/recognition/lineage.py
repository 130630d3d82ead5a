"""A parent may itself be a category, so the taxonomy has any depth: my mug is a mug, and that is tableware."""

from collections.abc import Mapping

from novelty_perception.category import Category
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.names import name_key


def ancestors(category: Category, by_key: Mapping[str, Category]) -> list[Category]:
    """The categories that it is a kind of, nearest first. A loop, which only copied files can make, is cut."""
    chain = [category]
    while chain[-1].parent and (above := by_key.get(name_key(chain[-1].parent))) and above not in chain:
        chain.append(above)
    return chain[1:]


def is_under(category: Category, name: str, by_key: Mapping[str, Category]) -> bool:
    """Whether it is the category of this name or alias, or at any depth a kind of that category or parent."""
    key = name_key(name)
    return any(one is by_key.get(key) or (one.parent and name_key(one.parent) == key)
               for one in (category, *ancestors(category, by_key)))


def check_parent(name: str, parent: str | None, by_key: Mapping[str, Category]) -> str | None:
    """`parent`, or None if it is the category itself. Raises INVALID_ARGUMENT if it can have no kinds, or is one."""
    above = by_key.get(name_key(parent)) if parent else None
    if not parent or name_key(parent) == name_key(name) or (above and above is by_key.get(name_key(name))):
        return None
    if above and (above.instance or is_under(above, name, by_key)):
        fault = 'is one particular object' if above.instance else f'is a kind of {name!r}'
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'{above.name!r} {fault}, so it cannot be its parent.')
    return parent
