"""SigLIP 2's int8 towers against float32, and against transformers where that is installed."""

import numpy as np
import pytest

from novelty_perception.demo_photos import demo_photos
from novelty_perception.models.runtime import CPU, OnnxModel
from novelty_perception.models.siglip2 import Inputs
from novelty_perception.models.siglip2_graph import SIDE, TOKENS, build_tower
from novelty_perception.models.weights import SIGLIP2, SIGLIP2_TOKENIZER
from novelty_perception.recognition.vocabulary import Vocabulary, prompt
from novelty_perception.vectors import unit

PICTURES = [*demo_photos().values(), demo_photos()['coffee'][100:140, 300:330]]
TEXTS = ['a photo of a red mug.', 'Eine Tasse', '螺丝刀', '<eos> ' * 100]


def cosines(first, second):
    return (unit(first) * unit(np.asarray(second))).sum(axis=1)


@pytest.mark.parametrize('tower', ['vision', 'text'])
def test_int8_is_faithful(siglip2, tower):
    inputs = Inputs(SIGLIP2.fetched(), SIGLIP2_TOKENIZER.fetched())
    exact = OnnxModel(lambda: build_tower(inputs.weights, tower, None), CPU)
    tokens, ours = ((map(inputs.of_picture, PICTURES), siglip2.embed_pictures(PICTURES, 2)) if tower == 'vision'
                    else (map(inputs.of_text, TEXTS), siglip2.embed_texts(TEXTS, 2)))
    assert cosines(ours, [exact.run(one, ['embedding'], 2)[0].ravel() for one in tokens]).min() > 0.98


def test_one_pass_reads_each_region_of_a_picture_as_the_thing_in_it(siglip2):
    photos = demo_photos()
    pair = np.hstack([photos['cat'][:300, :400], photos['motorcycle'][100:400, 150:550]])
    boxes = np.array([[0, 0, 0.5, 1], [0.5, 0, 1, 1], [0, 0, 1, 1]], np.float32)
    left, right, whole = siglip2.embed_regions(pair, boxes, 2)
    texts = siglip2.embed_texts([prompt('cat'), prompt('motorcycle')], 2)
    assert [(texts @ left).argmax(), (texts @ right).argmax()] == [0, 1]
    assert whole == pytest.approx(siglip2.embed_pictures([pair], 2)[0], abs=1e-4)


def test_both_towers_agree_with_transformers(siglip2):
    transformers = pytest.importorskip('transformers', reason='needs requirements-benchmarks.txt')
    import cv2
    import torch

    model = transformers.SiglipModel.from_pretrained(SIGLIP2.repository, revision=SIGLIP2.revision)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SIGLIP2.repository, revision=SIGLIP2.revision)
    squares = np.array([cv2.resize(one, (SIDE, SIDE)) for one in PICTURES])
    with torch.inference_mode():
        theirs = model(pixel_values=torch.tensor(squares[..., ::-1] / 127.5 - 1).float().permute(0, 3, 1, 2),
                       **tokenizer([text.lower() for text in TEXTS[:3]], padding='max_length', max_length=TOKENS,
                                   return_tensors='pt', return_attention_mask=False))
    assert cosines(siglip2.embed_pictures(squares, 2), theirs.image_embeds).min() > 0.98
    assert cosines(siglip2.embed_texts(TEXTS[:3], 2), theirs.text_embeds).min() > 0.98


def test_the_shipped_embeddings_belong_to_the_word_list(siglip2):
    vocabulary = Vocabulary.load()
    assert len(vocabulary.embeddings) == len(vocabulary.words) > 1500, 'run: python -m tools.language_head --words-only'
    texts = [prompt(entry.phrase) for entry in vocabulary.entries[::200]]
    assert cosines(siglip2.embed_texts(texts, 2), vocabulary.embeddings[::200]).min() > 0.99
