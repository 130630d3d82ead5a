import json
from dataclasses import dataclass

import pytest

from novelty_perception.cli.main import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def novelty(capfd, monkeypatch, tmp_path):
    """Runs the command in an empty folder. The web is off unless a test turns it on."""
    def run(*arguments):
        code = main(['--set', 'web.enabled=false', *map(str, arguments)])
        return Outcome(code, *capfd.readouterr())

    monkeypatch.chdir(tmp_path)
    return run
