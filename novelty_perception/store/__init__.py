"""Categories on disk. The format is described in docs/store.md."""

from novelty_perception.store.categories import CategoryStore, default_store_folder
from novelty_perception.store.category_file import MAX_EXAMPLES
from novelty_perception.store.index import Snapshot

__all__ = ['MAX_EXAMPLES', 'CategoryStore', 'Snapshot', 'default_store_folder']
