"""Writes docs/settings.md from the settings' definitions: python -m tools.write_settings_reference"""

import json
from pathlib import Path

from novelty_perception.settings import SPECS, Spec

PAGE = Path(__file__).parents[1] / 'docs' / 'settings.md'
INTRODUCTION = """\
<!-- Generated from novelty_perception/settings.py by `python -m tools.write_settings_reference`. -->
# Settings

Each setting is a parameter of the node, a key of the YAML file and a `--set` option of the `novelty` command.

```sh
ros2 param set /novelty max_rate 2
ros2 launch novelty_perception novelty.launch.py params_file:=robot.yaml
novelty list --config robot.yaml --set store=/data/categories
```

[config/novelty.yaml](../config/novelty.yaml) shows the file's layout. A change to a running node takes effect at
once, unless the setting is marked "at start": those are read-only parameters.

| Setting | Default | Allowed | Set | Meaning |
| --- | --- | --- | --- | --- |
"""


def reference() -> str:
    return INTRODUCTION + ''.join(map(_row, SPECS.values()))


def _row(spec: Spec) -> str:
    cells = (f'`{spec.key}`', f'`{json.dumps(spec.default)}`', _allowed(spec),
             'at start' if spec.read_only else 'any time', spec.description)
    return f'| {" | ".join(cells)} |\n'


def _allowed(spec: Spec) -> str:
    if spec.bounds:
        return f'{spec.bounds[0]} to {spec.bounds[1]}'
    if spec.choices:
        return ', '.join(f'`{choice}`' for choice in spec.choices)
    if isinstance(spec.default, bool):
        return '`true`, `false`'
    if isinstance(spec.default, tuple):
        return 'a list, or text with commas'
    return 'an http or https address' if spec.url else 'text'


if __name__ == '__main__':
    PAGE.write_text(reference())
