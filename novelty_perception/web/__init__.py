"""Searches the web for a name, and downloads images with their credits."""

from novelty_perception.web.download import WebImage
from novelty_perception.web.harvest import Harvest, fetch_images

__all__ = ['Harvest', 'WebImage', 'fetch_images']
