"""Which shipped category files a store should receive. Each is offered once, and `.seeded` records that."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from novelty_perception.names import name_key
from novelty_perception.store import disk
from novelty_perception.store.category_file import read_category
from novelty_perception.store.forgets import Forgets
from novelty_perception.store.history import History
from novelty_perception.store.index import FolderIndex, category_paths

_RECORD = '.seeded'


@dataclass(frozen=True)
class SeedPlan:
    copies: list[Path]  # shipped files to copy in
    record: dict[str, str]  # afterwards: file name to SHA-256, which is empty if the file was not copied


def plan_seeding(shipped_folder: Path, store: Path, index: FolderIndex) -> SeedPlan | None:
    """The files to copy into the store and its new record, or None if it is up to date."""
    recorded, removed = _read_record(store), History(store).saved_keys() | Forgets(store).standing()
    copies, record = [], dict(recorded or {})
    for shipped in category_paths(shipped_folder) if shipped_folder.is_dir() else ():
        ours, theirs = _digest(store / shipped.name), _digest(shipped)
        if theirs is None:
            continue
        if ours != theirs:
            untouched = ours is not None and ours == record.get(shipped.name)
            # Without a readable record, any file that the store lacks may have been forgotten.
            is_new = (ours is None and recorded is not None and shipped.name not in recorded
                      and shipped.stem not in removed)
            if not ((untouched or is_new) and _fits(shipped, store, index, refresh=untouched)):
                record.setdefault(shipped.name, '')
                continue
            copies.append(shipped)
        record[shipped.name] = theirs
    return SeedPlan(copies, record) if copies or record != (recorded or {}) else None


def carry_out(plan: SeedPlan, store: Path) -> None:
    for shipped in plan.copies:
        disk.write_atomically(store / shipped.name, shipped.read_bytes())
    # Last, so that seeding that was cut short is taken up again.
    disk.write_atomically(store / _RECORD, json.dumps(plan.record, indent=1, sort_keys=True).encode())


def is_seeded(path: Path) -> bool:
    """Whether this file of a store is only there because it was shipped: nobody has changed it, or brought it back."""
    recorded = (_read_record(path.parent) or {}).get(path.name)
    return bool(recorded and recorded == _digest(path) and path.stem not in Forgets(path.parent).ever())


def _fits(shipped: Path, store: Path, index: FolderIndex, *, refresh: bool) -> bool:
    """Whether the shipped file may be copied in without displacing a name or any pictures."""
    if refresh:  # a file with pictures can be rebuilt from them instead
        return not read_category(store / shipped.name, shipped.name).examples
    category = read_category(shipped, str(shipped))
    taken = index.snapshot(rescan=True).by_key
    return not any(name_key(name) in taken for name in (category.name, *category.aliases))


def _read_record(store: Path) -> dict[str, str] | None:
    """None if it is damaged."""
    try:
        return dict(json.loads((store / _RECORD).read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        return None


def _digest(path: Path) -> str | None:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except FileNotFoundError:
        return None
