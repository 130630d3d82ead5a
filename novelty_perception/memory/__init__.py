"""What the camera has seen, and where: the answers to "where is A?" and "what can you not name?"."""

from novelty_perception.memory.answers import Answer, Thing, Unfamiliar
from novelty_perception.memory.memory import Memory

__all__ = ['Answer', 'Memory', 'Thing', 'Unfamiliar']
