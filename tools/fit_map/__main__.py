"""Fit the map's weights. Run it after any change to a model, to the decision or to the map's terms."""

from novelty_perception.memory.weights import SHIPPED
from tools.fit_map.folds import fitted

weights = fitted()[None]
weights.save(SHIPPED)
print(weights)
