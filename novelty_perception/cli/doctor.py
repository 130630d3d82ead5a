"""`novelty doctor`: checks an installation, fetches the models, and says what to do about each fault."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stderr
from dataclasses import asdict, dataclass
from importlib import import_module, metadata

from novelty_perception.cli.command import SUCCESS, Command, Invocation
from novelty_perception.cli.console import counted
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.telemetry import disable_telemetry

# Module: its pip package and oldest version, as in requirements.txt, which is not installed.
PACKAGES = {
    'numpy': ('numpy', '1.26'), 'cv2': ('opencv-python-headless', '4.6'), 'scipy': ('scipy', '1.11'),
    'sklearn': ('scikit-learn', '1.4'), 'threadpoolctl': ('threadpoolctl', '3.1'), 'yaml': ('PyYAML', '6.0'),
    'PIL': ('pillow', '10.2'), 'pi_heif': ('pi-heif', '0.15'), 'pillow_avif': ('pillow-avif-plugin', '1.4'),
    'requests': ('requests', '2.31'), 'icrawler': ('icrawler', '0.6.10'), 'onnx': ('onnx', '1.16'),
    'onnxruntime': ('onnxruntime', '1.18'), 'safetensors': ('safetensors', '0.4'),
    'huggingface_hub': ('huggingface_hub', '0.23'), 'tqdm': ('tqdm', '4.66'), 'rosbags': ('rosbags', '0.10'),
    'skimage': ('scikit-image', '0.22'), 'urllib3': ('urllib3', '1.26'), 'lxml': ('lxml', '4.9'),
    'portalocker': ('portalocker', '3.0'), 'mcap': ('mcap', '1.2'), 'zstandard': ('zstandard', '0.22'),
    'lz4': ('lz4', '4.0'), 'ruamel.yaml': ('ruamel.yaml', '0.17.21'),
    'sentencepiece': ('sentencepiece', '0.2'), 'rapidfuzz': ('rapidfuzz', '3.0'),
    'pycocotools': ('pycocotools', '2.0.9'),
}

_NUMPY_CLASH = re.compile(r'NumPy 1\.x|_ARRAY_API|multiarray failed to import|dtype size changed')


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str
    cure: str = ''


def _doctor(call: Invocation) -> int:
    disable_telemetry()
    faults = 0
    for finding in _findings(call):
        faults += not finding.ok
        cure = [f'{"":31}{finding.cure}'] if finding.cure else []
        call.console.result(
            asdict(finding), f'{"ok" if finding.ok else "FAULT":7}{finding.check:24}{finding.detail}', *cure)
    if faults:
        raise NoveltyError(ErrorCode.INTERNAL, f'The installation has {counted(faults, "fault")}.')
    call.console.say('', 'All is well. Try `novelty demo`.')
    return SUCCESS


def _findings(call: Invocation) -> Iterator[Finding]:
    python = '.'.join(map(str, sys.version_info[:3]))
    yield Finding('python', sys.version_info >= (3, 11), f'{python} at {sys.executable} (3.11 or newer is needed)')
    packages = [_check_package(module, *needs) for module, needs in PACKAGES.items()]
    yield from packages
    if all(package.ok for package in packages):  # the rest runs on them
        provider = _check_provider(call.settings.provider)
        yield provider
        if provider.ok:
            yield (model := _check_model(call))
            if model.ok:
                yield _check_language(call)
                yield _check_masks(call)
        yield from _check_store(call)


def _check_package(module: str, package: str, oldest: str) -> Finding:
    cure = ('Run scripts/install-dependencies, which keeps the NumPy that ROS needs.'
            if os.environ.get('ROS_DISTRO') else f"Run: pip install '{package}>={oldest}'")
    try:
        with redirect_stderr(io.StringIO()):  # NumPy prints a page for each module that was built for another
            version = str(getattr(import_module(module), '__version__', None) or metadata.version(package))
    except Exception as error:  # a broken package can raise anything
        if _NUMPY_CLASH.search(str(error)):
            return Finding(package, False, 'was built for NumPy 1, and NumPy 2 is installed over it',
                           'Run `pip uninstall --break-system-packages numpy`, then scripts/install-dependencies.')
        return Finding(package, False, f'cannot be imported: {_last_line(str(error))}', cure)
    if _numbers(version) < _numbers(oldest):
        return Finding(package, False, f'{version} is older than {oldest}', cure)
    return Finding(package, True, version)


def _check_provider(provider: str) -> Finding:
    available = import_module('onnxruntime').get_available_providers()
    if provider in available:
        return Finding('provider', True, provider)
    return Finding('provider', False, f'{provider} is not in this build of ONNX Runtime',
                   f'Set provider to one of {", ".join(available)}, or install a build that has it (onnxruntime-gpu).')


def _check_model(call: Invocation) -> Finding:
    try:
        call.perception.load()
    except NoveltyError as error:
        return Finding('model', False, str(error))
    return Finding('model', True, f'{call.settings.features} is on this computer and loads')


def _check_language(call: Invocation) -> Finding:
    """All else works without SigLIP 2, so its absence is no fault."""
    loaded, problems = call.perception.second_look(), call.perception.language_problems()
    call.reported.update(problems)
    return Finding('language', True, ' '.join(problems) or (
        'SigLIP 2 is on this computer and loads' if loaded else 'SigLIP 2 is not used with these settings'))


def _check_masks(call: Invocation) -> Finding:
    """Nor is that of SAM 2.1."""
    from novelty_perception.models.loading import load_segmenter

    try:
        load_segmenter(call.settings, call.console.progress)
    except NoveltyError as error:
        return Finding('masks', True, f'There will be none. {error}')
    return Finding('masks', True, 'SAM 2.1 is on this computer and loads')


def _check_store(call: Invocation) -> Iterator[Finding]:
    folder = call.perception.store.folder
    problems = call.perception.problems()
    call.reported.update(problems)
    for problem in problems:
        yield Finding('store', False, problem, 'The other categories work; `novelty forget NAME` sets a file aside.')
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    access = '' if os.access(existing, os.W_OK) else '; read-only, so nothing can be learned'
    if not problems:
        count = counted(len(call.perception.categories()), 'category', 'categories')
        yield Finding('store', True, f'{count} in {folder}{access}')


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r'\d+', version)]


def _last_line(text: str) -> str:
    return text.strip().rpartition('\n')[2]


COMMANDS = (Command('doctor', 'Check the installation and fetch the models.', _doctor),)
