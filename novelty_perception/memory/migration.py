"""Brings a map's instances and the rejections over from an earlier feature model."""

from dataclasses import replace

import numpy as np

from novelty_perception.api import Perception
from novelty_perception.errors import NoveltyError
from novelty_perception.media.files import decode_image
from novelty_perception.memory.database import Database
from novelty_perception.models.model_map import fit_model_map, is_earlier
from novelty_perception.store.rejections import Rejections
from novelty_perception.views import quantized


def migrate(database: Database, rejections: Rejections, perception: Perception) -> list[str]:
    """A view with a picture is read again, and the rest are mapped. Returns a sentence for what has to stay behind."""
    backend, problems = perception.backend(), []
    with database.transaction(writes=False):
        stored_by = database.other_models()
    for model_id in sorted({*stored_by, *rejections.models()}):
        if not is_earlier(model_id, backend):
            continue
        with database.transaction(writes=False):
            views = database.views_under(model_id)
        read = {}
        for done, stored in enumerate(views):
            perception.progress.step('reading the memory anew', done, len(views))
            for picture in database.pictures([stored]):
                read[stored] = perception.read_picture(decode_image(picture))
        pairs = (np.array([stored.view.embedding for stored in read]),
                 np.array([view.embedding for view in read.values()])) if read else None
        try:
            model_map = fit_model_map(model_id, backend, pairs)
        except NoveltyError:
            problems.append(f'What was seen and rejected under the model {model_id} is kept, but this release cannot '
                            'read it.')
            continue
        for stored in views:
            old = stored.view
            new = read.get(stored) or replace(old, embedding=model_map.embeddings(old.embedding), descriptors=quantized(
                model_map.descriptors(old.descriptors.astype(np.float32))))
            read[stored] = replace(old, embedding=new.embedding, descriptors=new.descriptors)
        if views:
            with database.transaction():
                database.adopt(model_id, read)
        rejections.adopt(model_id, model_map.embeddings)
    return problems
