"""The things of one map, in SQLite. Nodes that open the same map share it. docs/memory.md has the format."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.memory.things import Thing, View
from novelty_perception.space.observation import Extent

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
_PLAIN_FIELDS = ('certainty', 'sightings', 'looks', 'misses', 'last_stamp', 'last_time', 'given_name', 'denied_names')
_UNREADABLE = (sqlite3.Error, OSError, ValueError, KeyError, TypeError)


class Database:
    """`things` mirrors the rows. If the file fails, the memory goes on in RAM, and `problem` says so.

    With no `path` it is in RAM from the start. The caller keeps threads apart.
    """

    def __init__(self, path: Path | None, map_key: Sequence[str]) -> None:
        self.things: dict[int, Thing] = {}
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
        """Brings `things` up to date first. If the block fails, they are as before it."""
        try:
            self._connection.execute('BEGIN IMMEDIATE' if writes else 'BEGIN')
            self._catch_up()
            yield
            self._connection.execute('COMMIT')
        except BaseException as error:
            with suppress(sqlite3.Error):
                self._connection.rollback()
            if writes:
                self._revisions, self._data_version = {}, None
            if not isinstance(error, sqlite3.Error):
                raise
            if getattr(error, 'sqlite_errorcode', None) == sqlite3.SQLITE_BUSY:
                raise NoveltyError(ErrorCode.BUSY, f'Another process holds the memory {self._path}.') from error
            self._leave_file(error, keep_rows=True)
            raise NoveltyError(ErrorCode.STORE_FAILED, self.problem) from error

    def save(self, thing: Thing) -> None:
        run = self._connection.execute
        state = {name: getattr(thing, name) for name in _PLAIN_FIELDS} | {
            'extent': thing.extent and [thing.extent.centre.tolist(), thing.extent.size.tolist()]}
        if not thing.id:
            thing.id = run("INSERT INTO things (map, revision, state) VALUES (?, 0, '')", (self._map,)).lastrowid or 0
        self.things[thing.id], self._revisions[thing.id] = thing, self._revisions.get(thing.id, 0) + 1
        run('UPDATE things SET revision = ?, state = ? WHERE id = ?',
            (self._revisions[thing.id], json.dumps(state), thing.id))
        for view in thing.views:
            if not view.id:
                view.id = run('INSERT INTO views VALUES (NULL, ?, ?, ?, ?, ?, ?)', (
                    thing.id, _view_state(view), time.time(), view.embedding.astype('<f2').tobytes(),
                    view.descriptors.tobytes(), view.new_picture or None)).lastrowid or 0
                view.new_picture = b''
        run('DELETE FROM views WHERE thing = ? AND id NOT IN (SELECT value FROM json_each(?))',
            (thing.id, json.dumps([view.id for view in thing.views])))

    def delete(self, ids: Collection[int]) -> None:
        self._connection.executemany('DELETE FROM things WHERE id = ?', [(id,) for id in ids])
        for id in ids:
            del self.things[id], self._revisions[id]

    def pictures(self, views: Sequence[View]) -> list[bytes]:
        """The JPEGs of those that have one, in order."""
        found = dict(self._connection.execute(
            'SELECT id, picture FROM views WHERE picture NOT NULL AND id IN (SELECT value FROM json_each(?))',
            (json.dumps([view.id for view in views]),)))
        return [found[view.id] for view in views if view.id in found]

    def expire_pictures(self, named: Collection[int], before: float) -> None:
        """On every map, erase the pictures of unnamed things that were taken before this time."""
        self._connection.execute(
            'UPDATE things SET named = NOT named WHERE map = ? AND named != (id IN (SELECT value FROM json_each(?)))',
            (self._map, json.dumps(list(named))))
        expired = 'picture NOT NULL AND taken < ? AND thing IN (SELECT id FROM things WHERE NOT named)'
        self._connection.execute(
            f'UPDATE things SET revision = revision + 1 WHERE id IN (SELECT thing FROM views WHERE {expired})',
            (before,))
        self._connection.execute(f'UPDATE views SET picture = NULL WHERE {expired}', (before,))
        self._data_version = None

    def _catch_up(self) -> None:
        run = self._connection.execute
        version, = run('PRAGMA data_version').fetchone()  # it changes when another connection writes
        if version == self._data_version:
            return
        revisions = dict(run('SELECT id, revision FROM things WHERE map = ?', (self._map,)))
        things = {id: self.things[id] if self._revisions.get(id) == revision else self._load(id)
                  for id, revision in revisions.items()}
        self.things.clear()
        self.things.update(things)
        self._revisions, self._data_version = revisions, version

    def _load(self, id: int) -> Thing:
        run = self._connection.execute
        state = json.loads(run('SELECT state FROM things WHERE id = ?', (id,)).fetchone()[0])
        views = [_stored_view(*row) for row in run(
            'SELECT id, state, embedding, descriptors, picture NOT NULL FROM views WHERE thing = ? ORDER BY id', (id,))]
        return Thing(tuple(sorted(views, key=lambda view: -view.quality)),
                     state['extent'] and Extent(*map(np.array, state['extent'])), id=id,
                     **{name: state[name] for name in _PLAIN_FIELDS})

    def _leave_file(self, error: Exception, *, keep_rows: bool) -> None:
        self.problem = (f'The memory file {self._path} cannot be used ({error}). It is left as it is, and what is '
                        'seen from now on lasts for this run only.')
        file, self._connection = self._connection, _connect(None)
        with suppress(sqlite3.Error):
            if keep_rows:
                file.backup(self._connection)
        file.close()
        self.things.clear()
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


def _view_state(view: View) -> str:
    def listed(array: Any) -> Any:
        return None if array is None else array.tolist()

    return json.dumps({'pixels': view.pixels, 'objectness': view.objectness, 'cut': view.cut,
                       'camera': listed(view.camera), 'base_pose': listed(view.base_pose),
                       'descriptors': view.descriptors.shape})


def _stored_view(id: int, text: str, embedding: bytes, descriptors: bytes, has_picture: int) -> View:
    state = json.loads(text)
    camera, base_pose = (None if state[name] is None else np.array(state[name]) for name in ('camera', 'base_pose'))
    return View(np.frombuffer(embedding, '<f2').astype(np.float32),
                np.frombuffer(descriptors, np.int8).reshape(state['descriptors']), state['pixels'], state['objectness'],
                state['cut'], camera, base_pose, bool(has_picture), id)
