"""Imports point one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from novelty_perception.version import VERSION

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / 'novelty_perception'
ROS_PACKAGES = {'rclpy', 'rcl_interfaces', 'cv_bridge', 'tf2_ros', 'message_filters', 'ament_index_python', 'launch'}
GENERATED = {'msg', 'srv', 'action'}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = path.relative_to(ROOT).parts[:-node.level] if node.level else ()
            yield from ('.'.join(filter(None, [*base, node.module, alias.name])) for alias in node.names)


@pytest.fixture(scope='module')
def parts():
    """For each subpackage or top-level module: the other parts that it imports, and the outside packages."""
    found = {}
    for path in PACKAGE.rglob('*.py'):
        part = path.relative_to(PACKAGE).parts[0].removesuffix('.py')
        inside, outside = found.setdefault(part, (set(), set()))
        for first, *rest in (name.split('.') for name in imported_names(path)):
            if first == PACKAGE.name:
                inside.update(set(rest[:1]) - {part})
            else:
                outside.add(first)
    return found


def test_only_the_ros_part_needs_ros(parts):
    assert {part for part, (inside, outside) in parts.items()
            if inside & GENERATED or outside & ROS_PACKAGES or any(name.endswith('_msgs') for name in outside)
            } == {'ros'}


def test_the_library_never_imports_its_skins(parts):
    assert {part for part, (inside, _) in parts.items() if inside & {'ros', 'cli'}} <= {'cli', '__main__'}


def test_no_parts_import_each_other_in_a_circle(parts):
    order = list(TopologicalSorter({part: inside for part, (inside, _) in parts.items()}).static_order())
    assert order.index('errors') < order.index('api') < order.index('ros')


def test_the_manifest_has_the_packages_version():
    assert ElementTree.parse(ROOT / 'package.xml').findtext('version') == VERSION


def test_nothing_depends_on_the_top_init_file_which_ament_may_empty():
    code = compile((PACKAGE / '__init__.py').read_text(), '__init__.py', 'exec')
    assert set(code.co_names) == {'__doc__', '__name__', '__path__', 'pkgutil', 'extend_path'}
