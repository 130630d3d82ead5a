"""The instances of one map, in SQLite. Nodes that open the same map share it. docs/memory.md has the format."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.memory import format_1, records
from novelty_perception.memory.instances import Instance

FORMAT = 2
MOST_PICTURES = 6  # of one instance
_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS things (
        id INTEGER PRIMARY KEY AUTOINCREMENT, map TEXT NOT NULL, revision INTEGER NOT NULL, state TEXT NOT NULL,
        named INTEGER NOT NULL DEFAULT 0)""",
    "ALTER TABLE things ADD COLUMN arrays BLOB NOT NULL DEFAULT x''",
    'CREATE INDEX things_of_a_map ON things (map, revision)',
    """CREATE TABLE views (
        thing INTEGER NOT NULL REFERENCES things ON DELETE CASCADE, viewpoint INTEGER NOT NULL, quality REAL NOT NULL,
        taken REAL NOT NULL, picture BLOB NOT NULL, PRIMARY KEY (thing, viewpoint))""",
    'CREATE INDEX views_by_age ON views (taken, thing)',
    'CREATE TABLE IF NOT EXISTS layers (map TEXT, name TEXT, data BLOB NOT NULL, PRIMARY KEY (map, name))',
    f'PRAGMA user_version = {FORMAT}')
_UNREADABLE = (sqlite3.Error, OSError, ValueError, LookupError, TypeError)


class Database:
    """`instances` mirrors the rows. If the file fails, the memory goes on in RAM, and `problem` says so.

    With no `path` it is in RAM from the start. The caller keeps threads apart.
    """

    def __init__(self, path: Path | None, map_key: Sequence[str]) -> None:
        self.instances: dict[int, Instance] = {}
        self._changed: set[int] = set()
        self._unsaved: set[int] = set()
        self.problem = ''
        self._path, self._map = path, json.dumps(list(map_key))
        self._revisions: dict[int, int] = {}
        self._data_version = None
        self._connection = _connect(None)
        if path:
            try:
                self._connection = _connect(path)
                self._open_file()
            except _UNREADABLE as error:
                self._leave_file(error, keep_rows=False)
        _upgrade(self._connection)

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[None]:
        """Brings `instances` up to date first. If the block fails, they are as before it."""
        changes = self._connection.total_changes
        try:
            self._connection.execute('BEGIN IMMEDIATE' if writes else 'BEGIN')
            self._catch_up()
            yield
            self._connection.execute('COMMIT')
        except BaseException as error:
            with suppress(sqlite3.Error):
                self._connection.rollback()
            if writes or changes != self._connection.total_changes:
                self._revisions, self._data_version = {}, None
            if not isinstance(error, sqlite3.Error):
                raise
            if getattr(error, 'sqlite_errorcode', None) == sqlite3.SQLITE_BUSY:
                raise NoveltyError(ErrorCode.BUSY, f'Another process holds the memory {self._path}.') from error
            self._leave_file(error, keep_rows=True)
            _upgrade(self._connection)
            raise NoveltyError(ErrorCode.STORE_FAILED, self.problem) from error

    def take_changed(self) -> set[int]:
        """The ids of those that were added, changed or deleted since the last call, here or by another process."""
        changed, self._changed = self._changed, set()
        return changed

    def touch(self, instance: Instance) -> None:
        """Note a change that may wait for `flush`, so that a parked robot does not write on every frame."""
        self._changed.add(instance.id)
        self._unsaved.add(instance.id)

    def set_known_as(self, instance: Instance, key: str) -> None:
        if key != instance.known_as:
            instance.known_as = key
            self._unsaved.add(instance.id)

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def flush(self) -> None:
        for id in self._unsaved & self.instances.keys():
            self._write(self.instances[id])
        self._unsaved.clear()

    def save(self, instance: Instance) -> None:
        """A new instance gets its id."""
        if not instance.id:
            instance.id = self._connection.execute(
                "INSERT INTO things (map, revision, state) VALUES (?, 0, '')", (self._map,)).lastrowid or 0
        self._write(instance)
        self._changed.add(instance.id)

    def delete(self, ids: Collection[int]) -> None:
        self._connection.executemany('DELETE FROM things WHERE id = ?', [(id,) for id in ids])
        for id in ids:
            del self.instances[id], self._revisions[id]
        self._changed.update(ids)

    def merge(self, kept: Instance, other: int) -> None:
        """Save one that has absorbed the instance with the id `other`, and give it that one's pictures."""
        self._connection.execute('UPDATE OR IGNORE views SET thing = ? WHERE thing = ?', (kept.id, other))
        self._drop_poor_pictures(kept.id)
        self.save(kept)
        self.delete([other])

    def pictures(self, id: int, most: int = MOST_PICTURES) -> list[bytes]:
        """An instance's JPEGs, the best first."""
        return [jpeg for *_, jpeg in self.views(id, most)]

    def views(self, id: int, most: int = MOST_PICTURES) -> list[tuple[int, float, bytes]]:
        """The same, each after its viewpoint and its quality."""
        return self._connection.execute('SELECT viewpoint, quality, picture FROM views WHERE thing = ? '
                                        'ORDER BY quality DESC LIMIT ?', (id, most)).fetchall()

    def picture_times(self, id: int) -> dict[int, float]:
        """When each of an instance's pictures was taken, by its viewpoint."""
        return dict(self._connection.execute('SELECT viewpoint, taken FROM views WHERE thing = ?', (id,)))

    def add_picture(self, id: int, viewpoint: int, quality: float, jpeg: bytes, taken: float | None = None) -> None:
        """An instance keeps its best few, and one from each viewpoint. By default it was `taken` now."""
        self._connection.execute(
            'INSERT INTO views VALUES (?, ?, ?, ?, ?) ON CONFLICT (thing, viewpoint) DO UPDATE SET (quality, taken, '
            'picture) = (excluded.quality, excluded.taken, excluded.picture) WHERE excluded.quality > quality',
            (id, viewpoint, quality, time.time() if taken is None else taken, jpeg))
        self._drop_poor_pictures(id)

    def with_expired_pictures(self, before: float) -> list[int]:
        """On every map, the ids of those with a picture taken before this time, but for those that keep theirs."""
        return [id for id, in self._connection.execute(
            'SELECT id FROM things WHERE NOT named AND id IN (SELECT thing FROM views WHERE taken < ?)', (before,))]

    def expire_pictures(self, before: float) -> None:
        """Erase those pictures. Their instances are then due for a closer look again."""
        run = self._connection.execute
        for id in self.with_expired_pictures(before):
            run('DELETE FROM views WHERE thing = ? AND taken < ?', (id, before))
            run("UPDATE things SET revision = revision + 1, state = json_set(state, '$.look_quality', "
                '(SELECT coalesce(max(quality), 0) FROM views WHERE thing = id)) WHERE id = ?', (id,))
            self._data_version = None
        self._catch_up()

    def layers(self) -> dict[str, bytes]:
        """What else is kept of this map, under any feature model, by name."""
        return dict(self._connection.execute('SELECT name, data FROM layers WHERE map = ?', (self._map_under(''),)))

    def save_layers(self, layers: Mapping[str, bytes], *, alone: bool = False) -> None:
        """With `alone`, the map's other layers are deleted."""
        run = self._connection.execute
        if alone:
            run('DELETE FROM layers WHERE map = ?', (self._map_under(''),))
        for name, data in layers.items():
            run('INSERT OR REPLACE INTO layers VALUES (?, ?, ?)', (self._map_under(''), name, data))

    def maps(self) -> list[list[str]]:
        """The keys of all maps in the file."""
        return [json.loads(text) for text, in self._connection.execute('SELECT DISTINCT map FROM things')]

    def other_models(self) -> list[str]:
        """The ids of the other feature models under which this map has instances."""
        own = json.loads(self._map)
        return [key[-1] for key in self.maps() if key[:-1] == own[:-1] and key != own]

    def instances_under(self, model_id: str) -> list[Instance]:
        """Those of this map that another model made."""
        return [records.instance_from_row(*row) for row in self._connection.execute(
            'SELECT id, state, named, arrays FROM things WHERE map = ?', (self._map_under(model_id),))]

    def adopt(self, instance: Instance) -> None:
        """Take over one of those, which has been given this model's view."""
        self._connection.execute('UPDATE things SET map = ? WHERE id = ?', (self._map, instance.id))
        self.save(instance)

    def _drop_poor_pictures(self, id: int) -> None:
        self._connection.execute('DELETE FROM views WHERE rowid IN (SELECT rowid FROM views WHERE thing = ? '
                                 'ORDER BY quality DESC LIMIT -1 OFFSET ?)', (id, MOST_PICTURES))

    def _open_file(self) -> None:
        try:
            _upgrade(self._connection)
        except sqlite3.OperationalError as error:  # it is read-only, or the disk is full: a copy is upgraded
            self._leave_file(error, keep_rows=True)
            _upgrade(self._connection)
        self._catch_up()

    def _map_under(self, model_id: str) -> str:
        return json.dumps([*json.loads(self._map)[:-1], model_id])

    def _write(self, instance: Instance) -> None:
        self.instances[instance.id], self._revisions[instance.id] = instance, self._revisions.get(instance.id, 0) + 1
        self._unsaved.discard(instance.id)
        self._connection.execute('UPDATE things SET revision = ?, state = ?, named = ?, arrays = ? WHERE id = ?', (
            self._revisions[instance.id], records.state_of(instance), instance.keeps_pictures,
            records.arrays_of(instance), instance.id))

    def _catch_up(self) -> None:
        run = self._connection.execute
        version, = run('PRAGMA data_version').fetchone()  # it changes when another connection writes
        if version == self._data_version:
            return
        revisions = dict(run('SELECT id, revision FROM things WHERE map = ?', (self._map,)))
        stale = json.dumps([id for id, _ in revisions.items() - self._revisions.items()])
        loaded = {row[0]: records.instance_from_row(*row) for row in run(
            'SELECT id, state, named, arrays FROM things WHERE id IN (SELECT value FROM json_each(?))', (stale,))}
        deleted = self.instances.keys() - revisions.keys()
        for id in deleted:
            del self.instances[id]
        self.instances.update(loaded)
        self._changed |= deleted | loaded.keys()
        self._revisions, self._data_version = revisions, version

    def _leave_file(self, error: Exception, *, keep_rows: bool) -> None:
        self.problem = (f'The memory file {self._path} cannot be used ({error}). It is left as it is, and what is '
                        'seen from now on lasts for this run only.')
        file, self._connection = self._connection, _connect(None)
        with suppress(sqlite3.Error):
            if keep_rows:
                file.backup(self._connection)
        file.close()
        self._changed |= self.instances.keys()
        self.instances.clear()
        self._revisions, self._data_version = {}, None


def _connect(path: Path | None) -> sqlite3.Connection:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path or ':memory:', isolation_level=None, check_same_thread=False)
    try:
        version, = connection.execute('PRAGMA user_version').fetchone()
        if version > FORMAT:
            raise ValueError(f'it has format {version}, and this release reads up to {FORMAT}')
        connection.executescript('PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;'
                                 + 'PRAGMA auto_vacuum = FULL;' * (version == 0))
    except BaseException:
        connection.close()
        raise
    return connection


def _upgrade(connection: sqlite3.Connection) -> None:
    """Bring an empty file, or one of format 1, to this format. If that fails, the file is as it was."""
    def version() -> int:
        return int(connection.execute('PRAGMA user_version').fetchone()[0])

    if version() == FORMAT:
        return
    with connection:
        connection.execute('BEGIN IMMEDIATE')
        if (found := version()) == FORMAT:  # another process was faster
            return
        if found == 1:
            connection.execute('ALTER TABLE views RENAME TO old_views')
        for statement in _SCHEMA:
            connection.execute(statement)
        if found == 1:
            format_1.convert(connection)
            connection.execute('DROP TABLE old_views')
