"""The reference pages and the sample parameter file say what the code does."""

import re
from pathlib import Path

import yaml

from novelty_perception.errors import ErrorCode
from novelty_perception.settings import Settings
from tools import write_settings_reference

ROOT = Path(__file__).parents[1]


def test_the_settings_page_is_current():
    assert write_settings_reference.PAGE.read_text() == write_settings_reference.reference(), (
        'run: python -m tools.write_settings_reference')


def test_the_manual_names_every_field_and_error_code():
    page = (ROOT / 'docs/node.md').read_text() + (ROOT / 'docs/fleet.md').read_text()
    lines = [line.partition('#')[0].split() for path in [*ROOT.glob('msg/*.msg'), *ROOT.glob('srv/*.srv'),
                                                        *ROOT.glob('action/*.action')]
             for line in path.read_text().splitlines()]
    fields = {words[1] for words in lines if len(words) > 1 and '=' not in words[1]}
    assert fields and [field for field in fields if f'`{field}`' not in page] == []
    assert [code for code in ErrorCode if f'| {code.value} | `{code.name}` |' not in page] == []


def test_the_sample_parameter_file_holds_the_defaults():
    node, = yaml.safe_load((ROOT / 'config/novelty.yaml').read_text()).values()
    values = node['ros__parameters']
    values |= {f'web.{key}': value for key, value in values.pop('web').items()}
    assert Settings().updated(values) == Settings()


def test_the_node_page_names_every_launch_argument():
    page = (ROOT / 'docs/node.md').read_text()
    names = re.findall(r"DeclareLaunchArgument\('(\w+)'", (ROOT / 'launch/novelty.launch.py').read_text())
    assert names and [name for name in names if f'`{name}`' not in page] == []


def test_every_link_between_pages_leads_somewhere():
    broken = []
    for page in [ROOT / 'README.md', ROOT / 'CHANGELOG.md', *ROOT.glob('docs/*.md'), *ROOT.glob('benchmarks/*.md')]:
        for file, anchor in re.findall(r'\]\((?!http)([^)#]*)#?([^)]*)\)', page.read_text()):
            target = page.parent / file if file else page
            headings = re.findall(r'^#+ (.*)', target.read_text(), re.M) if anchor and target.is_file() else []
            anchors = [re.sub(r'[^\w -]', '', heading).lower().replace(' ', '-') for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, file, anchor))
    assert broken == []
