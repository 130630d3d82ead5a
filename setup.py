"""Installs the library and the `novelty` command, with no ROS. colcon builds the node from CMakeLists.txt."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
MANIFEST = ElementTree.parse(ROOT / 'package.xml')

setup(
    name=MANIFEST.findtext('name'),
    version=MANIFEST.findtext('version'),
    description=MANIFEST.findtext('description'),
    license=MANIFEST.findtext('license'),
    python_requires='>=3.11',
    packages=find_packages(include=['novelty_perception', 'novelty_perception.*']),
    package_data={'novelty_perception': ['py.typed', 'assets/**/*', 'inventory/page.html']},
    install_requires=(ROOT / 'requirements.txt').read_text().splitlines(),
    entry_points={'console_scripts': ['novelty = novelty_perception.cli.main:main']},
)
