"""Labelled images as labelling tools export them: COCO JSON, YOLO, Pascal VOC, or a folder for each class."""

from novelty_perception.datasets.labelled import Dataset, LabelledImage
from novelty_perception.datasets.reading import boxed_dataset, read_dataset

__all__ = ['Dataset', 'LabelledImage', 'boxed_dataset', 'read_dataset']
