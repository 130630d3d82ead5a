"""The instances of one map, in SQLite. Nodes that open the same map share it. docs/memory.md has the format."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.memory import records
from novelty_perception.memory.instances import Instance, StoredView
from novelty_perception.views import View

FORMAT = 1
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS things (
    id INTEGER PRIMARY KEY AUTOINCREMENT, map TEXT NOT NULL, revision INTEGER NOT NULL, state TEXT NOT NULL,
    named INTEGER NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS views (
    id INTEGER PRIMARY KEY AUTOINCREMENT, thing INTEGER NOT NULL REFERENCES things ON DELETE CASCADE,
    state TEXT NOT NULL, taken REAL NOT NULL, embedding BLOB NOT NULL, descriptors BLOB NOT NULL, picture BLOB);
CREATE INDEX IF NOT EXISTS views_of_a_thing ON views (thing);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_VIEW_COLUMNS = 'id, state, embedding, descriptors, picture NOT NULL'
_UNREADABLE = (sqlite3.Error, OSError, ValueError, KeyError, TypeError)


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
                self._catch_up()
            except _UNREADABLE as error:
                self._leave_file(error, keep_rows=False)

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

    def pictures(self, views: Sequence[StoredView], most: int | None = None) -> list[bytes]:
        """The JPEGs of the first `most` that have one."""
        rows = (self._connection.execute('SELECT picture FROM views WHERE id = ?', (view.id,)).fetchone()
                for view in [view for view in views if view.has_picture][:most])
        return [row[0] for row in rows if row and row[0]]

    def expire_pictures(self, before: float) -> None:
        """On every map, erase the pictures taken before this time, but for instances that keep theirs."""
        run = self._connection.execute
        run('CREATE INDEX IF NOT EXISTS pictures ON views (thing, taken) WHERE picture NOT NULL')
        expired = 'picture NOT NULL AND taken < ? AND thing IN (SELECT id FROM things WHERE NOT named)'
        if run(f'UPDATE things SET revision = revision + 1 WHERE id IN (SELECT thing FROM views WHERE {expired})',
               (before,)).rowcount:
            run(f'UPDATE views SET picture = NULL WHERE {expired}', (before,))
            self._data_version = None
            self._catch_up()

    def layers(self) -> dict[str, bytes]:
        """What else is kept of this map, under any feature model, by name."""
        if not self._connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'layers'").fetchone():
            return {}
        return dict(self._connection.execute('SELECT name, data FROM layers WHERE map = ?', (self._map_under(''),)))

    def save_layers(self, layers: Mapping[str, bytes], *, alone: bool = False) -> None:
        """With `alone`, the map's other layers are deleted."""
        run = self._connection.execute
        run('CREATE TABLE IF NOT EXISTS layers (map TEXT, name TEXT, data BLOB NOT NULL, PRIMARY KEY (map, name))')
        run('DELETE FROM layers WHERE map = ? AND ?', (self._map_under(''), alone))
        for name, data in layers.items():
            run('INSERT OR REPLACE INTO layers VALUES (?, ?, ?)', (self._map_under(''), name, data))

    def maps(self) -> list[list[str]]:
        """The keys of all maps in the file."""
        return [json.loads(text) for text, in self._connection.execute('SELECT DISTINCT map FROM things')]

    def other_models(self) -> list[str]:
        """The ids of the other feature models under which this map has instances."""
        own = json.loads(self._map)
        return [key[-1] for key in self.maps() if key[:-1] == own[:-1] and key != own]

    def views_under(self, model_id: str) -> list[StoredView]:
        """This map's views that another model made."""
        return [records.view_from_row(*row)[0] for row in self._connection.execute(
            f'SELECT {_VIEW_COLUMNS} FROM views WHERE thing IN (SELECT id FROM things WHERE map = ?)',
            (self._map_under(model_id),))]

    def adopt(self, model_id: str, views: Mapping[StoredView, View]) -> None:
        """Take over another model's instances on this map, given what each of its views now is."""
        run = self._connection.execute
        for stored, view in views.items():
            run("UPDATE views SET embedding = ?, descriptors = ?, state = json_set(state, '$.descriptors', json(?)) "
                'WHERE id = ?', (*records.view_blobs(view), json.dumps(view.descriptors.shape), stored.id))
        run('UPDATE things SET map = ?, revision = revision + 1 WHERE map = ?', (self._map, self._map_under(model_id)))
        self._data_version = None
        self._catch_up()

    def _map_under(self, model_id: str) -> str:
        return json.dumps([*json.loads(self._map)[:-1], model_id])

    def _write(self, instance: Instance) -> None:
        run = self._connection.execute
        self.instances[instance.id], self._revisions[instance.id] = instance, self._revisions.get(instance.id, 0) + 1
        self._unsaved.discard(instance.id)
        run('UPDATE things SET revision = ?, state = ?, named = ? WHERE id = ?',
            (self._revisions[instance.id], records.instance_state(instance), instance.keeps_pictures, instance.id))
        views = [*instance.views.each, *filter(None, [instance.steady_view])]
        for view in (view for view in views if not view.is_saved):
            state = records.view_state(view, is_steady=view is instance.steady_view)
            if view.id:
                run('UPDATE views SET thing = ?, state = ? WHERE id = ?', (instance.id, state, view.id))
            else:
                view.id = run('INSERT INTO views VALUES (NULL, ?, ?, ?, ?, ?, ?)', (
                    instance.id, state, time.time(), *records.view_blobs(view.view), view.new_picture or None,
                )).lastrowid or 0
            view.new_picture, view.is_saved = b'', True
        run('DELETE FROM views WHERE thing = ? AND id NOT IN (SELECT value FROM json_each(?))',
            (instance.id, json.dumps([view.id for view in views])))

    def _catch_up(self) -> None:
        run = self._connection.execute
        version, = run('PRAGMA data_version').fetchone()  # it changes when another connection writes
        if version == self._data_version:
            return
        revisions = dict(run('SELECT id, revision FROM things WHERE map = ?', (self._map,)))
        loaded = {id: self._load(id) for id, _ in revisions.items() - self._revisions.items()}
        deleted = self.instances.keys() - revisions.keys()
        for id in deleted:
            del self.instances[id]
        self.instances.update(loaded)
        self._changed |= deleted | loaded.keys()
        self._revisions, self._data_version = revisions, version

    def _load(self, id: int) -> Instance:
        run = self._connection.execute
        state, named = run('SELECT state, named FROM things WHERE id = ?', (id,)).fetchone()
        views = run(f'SELECT {_VIEW_COLUMNS} FROM views WHERE thing = ? ORDER BY id', (id,))
        return records.instance_from_row(id, state, named, [records.view_from_row(*row) for row in views])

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
        connection.executescript('PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;' + _SCHEMA * (version == 0))
    except BaseException:
        connection.close()
        raise
    return connection
