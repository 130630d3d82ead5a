"""What holds for every command, and needs no model."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from novelty_perception.cli.console import Console, table
from novelty_perception.cli.main import COMMANDS

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize('arguments, words', [
    (['lern', 'mug'], 'nearest is learn'), (['classify'], 'INPUT'), (['learn', 'mug', '--add', '--replace'], '--add'),
    (['list', '--set', 'thread=2'], 'nearest is threads'), (['list', '--config', 'absent.yaml'], 'absent.yaml'),
    (['list', '--store', ''], 'empty'), (['detect', 'absent.jpg'], 'absent.jpg'), (['detect', '.'], 'no image'),
    (['detect', 'a.mp4', '--every', '0'], 'from 1 up'), (['where', 'kettle', 'absent.jpg'], 'absent.jpg'),
    (['classify', '--', '-a.jpg'], '-a.jpg cannot be read'), (['detect', 'x' * 300], 'too long')])
def test_a_mistake_exits_2_with_one_line(novelty, arguments, words):
    outcome = novelty(*arguments)
    assert (outcome.code, outcome.out, outcome.err.count('\n')) == (2, '', 1)
    assert words in outcome.err


def test_help_needs_no_third_party_package():
    result = subprocess.run([sys.executable, '-S', '-m', 'novelty_perception.cli', '--help'],
                            cwd=ROOT, capture_output=True, text=True, check=True)
    assert all(f'  {name} ' in result.stdout for name in COMMANDS)


@pytest.mark.parametrize('name', COMMANDS)
def test_the_manual_has_every_command_and_option(novelty, capfd, name):
    with pytest.raises(SystemExit):
        novelty(name, '--help')
    options = set(re.findall(r'--\w[\w-]*', capfd.readouterr().out))
    manual = (ROOT / 'docs' / 'cli.md').read_text()
    assert '--json' in options
    assert [word for word in (f'novelty {name}', *options) if word not in manual] == []


def test_text_from_files_cannot_steer_the_terminal(capsys):
    Console(as_json=False).say('a\x1b[2J\n\udcff 杯')
    assert capsys.readouterr().out == 'a\\x1b[2J\\n\\udcff 杯\n'


def test_columns_line_up_in_wide_scripts():
    assert table([('杯子', 'x'), ('mug', 'y')]) == ['杯子  x', 'mug   y']


def test_progress_is_drawn_on_a_terminal_only(capsys, monkeypatch):
    for on_terminal in (False, True):
        monkeypatch.setattr(sys.stderr, 'isatty', lambda answer=on_terminal: answer)
        console = Console(as_json=True)
        console.progress.step('downloading', 1, 40)
        console.end_progress()
        out, err = capsys.readouterr()
        assert out == '' and ('downloading' in err) == on_terminal
