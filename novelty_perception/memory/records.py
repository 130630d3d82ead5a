"""Instances and views as the database's rows. The keys here are the format, whatever the attributes are called."""

import base64
import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from novelty_perception.memory.instances import Instance, StoredView, Views
from novelty_perception.space.observation import Extent
from novelty_perception.vectors import Vectors
from novelty_perception.views import View

# The stored key, and the attribute of Instance. A row that lacks one of the optional keys gives the default.
_KEYS = {'certainty': 'certainty', 'sightings': 'hits', 'looks': 'crops', 'misses': 'misses',
         'last_stamp': 'last_stamp', 'last_time': 'last_time', 'given_name': 'given_name',
         'denied_names': 'denied_names'}
_OPTIONAL_KEYS = {'first_time': 'first_time', 'given_with': 'given_with', 'known_as': 'known_as',
                  'distinct_from': 'distinct_from', 'uid': 'uid'}
_USUAL_FRAMING = 0.5  # of a view that was stored without one


def instance_state(instance: Instance) -> str:
    extent = instance.extent and [instance.extent.centre.tolist(), instance.extent.size.tolist()]
    return json.dumps({key: getattr(instance, name) for key, name in (_KEYS | _OPTIONAL_KEYS).items()}
                      | {'extent': extent})


def instance_from_row(id: int, text: str, named: int, views: Sequence[tuple[StoredView, bool]]) -> Instance:
    """`views` are what `view_from_row` gave."""
    state = json.loads(text)
    values = {name: state[key] for key, name in _KEYS.items()}
    values |= {name: state[key] for key, name in _OPTIONAL_KEYS.items() if key in state}
    values.setdefault('uid', hashlib.sha256(repr((id, state['last_time'])).encode()).hexdigest()[:16])
    best, *others = sorted((view for view, is_steady in views if not is_steady), key=lambda view: -view.quality)
    return Instance(Views((best, *others)), next((view for view, is_steady in views if is_steady), None),
                    state['extent'] and Extent(*map(np.array, state['extent'])), keeps_pictures=bool(named), id=id,
                    **values)


def view_state(stored: StoredView, *, is_steady: bool) -> str:
    def listed(array: Any) -> Any:
        return None if array is None else array.tolist()

    view = stored.view
    return json.dumps({'pixels': view.pixels, 'objectness': view.objectness, 'framing': view.framing,
                       'cut': stored.cut, 'camera': listed(stored.camera), 'base_pose': listed(stored.base_pose),
                       'descriptors': view.descriptors.shape, 'steady': is_steady,
                       'second_look': _encoded(view.second_look), 'colours': _encoded(view.colours)})


def view_blobs(view: View) -> tuple[bytes, bytes]:
    return view.embedding.astype('<f2').tobytes(), view.descriptors.tobytes()


def view_from_row(id: int, text: str, embedding: bytes, descriptors: bytes,
                  has_picture: int) -> tuple[StoredView, bool]:
    """The view, and whether it is its instance's steady view."""
    state = json.loads(text)
    camera, base_pose = (None if state[key] is None else np.array(state[key]) for key in ('camera', 'base_pose'))
    view = View(np.frombuffer(embedding, '<f2').astype(np.float32),
                np.frombuffer(descriptors, np.int8).reshape(state['descriptors']), state['objectness'],
                state.get('framing', _USUAL_FRAMING), state['pixels'],
                _decoded(state.get('second_look')), _decoded(state.get('colours')))
    stored = StoredView(view, state['cut'], camera, base_pose, bool(has_picture), id=id, is_saved=True)
    return stored, state.get('steady', False)


def _encoded(vector: Vectors | None) -> str | None:
    return None if vector is None else base64.b64encode(vector.astype('<f2').tobytes()).decode()


def _decoded(text: str | None) -> Vectors | None:
    return np.frombuffer(base64.b64decode(text), '<f2').astype(np.float32) if text else None
