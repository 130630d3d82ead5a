import json
import os
import re
import subprocess
import sys
from pathlib import Path

from novelty_perception.cli import doctor

ROOT = Path(__file__).parents[2]


def faults(records):
    return {record['check']: f'{record["detail"]} {record["cure"]}' for record in records if not record['ok']}


def test_a_sound_installation(novelty):
    outcome = novelty('doctor', '--json')
    assert (outcome.code, faults(outcome.records)) == (0, {})
    assert {'numpy', 'provider', 'model', 'store'} <= {record['check'] for record in outcome.records}


def test_a_missing_model_and_a_damaged_store(novelty, tmp_path):
    (tmp_path / 'mug.category').touch()
    outcome = novelty('doctor', '--json', '--store', tmp_path, '--set', f'model_dir={tmp_path}')
    assert outcome.code == 2 and set(faults(outcome.records)) == {'model', 'store'}
    assert 'mug.category' in faults(outcome.records)['store']


def test_a_provider_that_is_not_installed(novelty):
    assert 'CPUExecutionProvider' in faults(novelty('doctor', '--json', '--set', 'provider=Abacus').records)['provider']


def test_it_runs_with_no_package_installed_and_names_the_cure_for_ros():
    result = subprocess.run([sys.executable, '-S', '-m', 'novelty_perception.cli', 'doctor', '--json'], cwd=ROOT,
                            env=os.environ | {'ROS_DISTRO': 'jazzy', 'PYTHONPATH': ''}, capture_output=True, text=True)
    found = faults(map(json.loads, result.stdout.splitlines()))
    assert result.returncode == 2
    assert 'scripts/install-dependencies' in found['onnxruntime']


def test_numpy_2_under_a_package_built_for_numpy_1_and_an_old_package(novelty, tmp_path, monkeypatch):
    (tmp_path / 'compiled.py').write_text("raise AttributeError('_ARRAY_API not found')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(doctor.PACKAGES, 'compiled', ('compiled', '1'))
    monkeypatch.setitem(doctor.PACKAGES, 'tqdm', ('tqdm', '999'))
    found = faults(novelty('doctor', '--json').records)
    assert 'NumPy 2' in found['compiled'] and 'older than 999' in found['tqdm']


def test_it_checks_the_versions_that_the_requirements_name():
    required = re.findall(r'^([\w.-]+)[>=]=(.+)', (ROOT / 'requirements.txt').read_text(), re.MULTILINE)
    assert set(required) == set(doctor.PACKAGES.values())
