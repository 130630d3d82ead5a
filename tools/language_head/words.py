"""The vocabulary's text embeddings."""

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file
from tqdm import tqdm

from novelty_perception.models.weights import SIGLIP2
from novelty_perception.recognition.vocabulary import EMBEDDINGS_FILE, WORDS_FILE, parse_words, prompt
from tools.language_head.teacher import siglip2


def write_embeddings() -> None:
    """Embed the words that are new, and save all with the phrases that they belong to."""
    phrases = [entry.phrase for entry in parse_words(WORDS_FILE.read_text(encoding='utf-8'))]
    known = {}
    if EMBEDDINGS_FILE.exists():
        with safe_open(EMBEDDINGS_FILE, 'numpy') as file:
            known = dict(zip(file.metadata()['phrases'].split('\n'), file.get_tensor('embeddings'), strict=True))
    for phrase in tqdm(sorted(set(phrases) - known.keys()), desc='words', mininterval=10):
        known[phrase], = siglip2().embed_texts([prompt(phrase)], 1)
    save_file({'embeddings': np.array([known[phrase] for phrase in phrases], np.float16)}, EMBEDDINGS_FILE,
              {'model': f'{SIGLIP2.repository}@{SIGLIP2.revision}', 'phrases': '\n'.join(phrases)})
