"""Brings a map's instances and the rejections over from an earlier feature model."""

from dataclasses import replace

import numpy as np

from novelty_perception.api import Perception
from novelty_perception.errors import NoveltyError
from novelty_perception.media.files import decode_image
from novelty_perception.memory.database import Database
from novelty_perception.models.model_map import fit_model_map, is_earlier
from novelty_perception.store.rejections import Rejections
from novelty_perception.views import fuse, quantized


def migrate(database: Database, rejections: Rejections, perception: Perception) -> list[str]:
    """An instance with pictures is read again, and the rest are mapped. Returns a sentence for what stays behind."""
    backend, problems = perception.backend(), []
    with database.transaction(writes=False):
        stored_by = database.other_models()
    for model_id in sorted({*stored_by, *rejections.models()}):
        if not is_earlier(model_id, backend):
            continue
        with database.transaction(writes=False):
            instances = database.instances_under(model_id)
        read = {}
        for done, instance in enumerate(instances):
            perception.progress.step('reading the memory anew', done, len(instances))
            if views := database.views(instance.id):
                read[instance] = fuse([perception.read_picture(decode_image(jpeg)) for *_, jpeg in views],
                                      [quality for _, quality, _ in views])
        pairs = (np.array([instance.view.direction for instance in read]),
                 np.array([view.direction for view in read.values()])) if read else None
        try:
            model_map = fit_model_map(model_id, backend, pairs)
        except NoveltyError:
            problems.append(f'What was seen and rejected under the model {model_id} is kept, but this release cannot '
                            'read it.')
            continue
        for instance in instances:
            old = instance.view
            new = read.get(instance) or replace(
                old, embedding=model_map.embeddings(old.embedding),
                descriptors=quantized(model_map.descriptors(old.descriptors.astype(np.float32))))
            instance.view = replace(old, embedding=new.embedding, descriptors=new.descriptors)
        if instances:
            with database.transaction():
                for instance in instances:
                    database.adopt(instance)
        rejections.adopt(model_id, model_map.embeddings)
    return problems
