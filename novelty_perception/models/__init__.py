"""An image to local descriptors, boxes and region embeddings, behind one interface."""
