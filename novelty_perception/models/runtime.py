"""Runs an ONNX model on a set number of threads, which sleep while idle. The only importer of ONNX Runtime."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

from numpy.typing import NDArray

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.telemetry import disable_telemetry

disable_telemetry()
import onnxruntime  # noqa: E402

CPU = 'CPUExecutionProvider'
# TensorRT lacks some operators. Without CUDA behind it, those would run on the CPU.
_FALLBACKS = {'TensorrtExecutionProvider': ['CUDAExecutionProvider']}
_SESSIONS_KEPT = 3  # frames alone, frames beside learning, and learning


class OnnxModel:
    """One model with a session per thread count. With one thread it runs on the caller's, at the caller's priority."""

    def __init__(self, build: Callable[[], bytes | Path], provider: str, sessions: int = _SESSIONS_KEPT) -> None:
        available = onnxruntime.get_available_providers()
        if provider not in available:
            raise NoveltyError(
                ErrorCode.INVALID_SETTING,
                f'The provider {provider} is not in this ONNX Runtime, which has {", ".join(available)}.')
        self._model = build()
        self._provider, self._most_sessions = provider, sessions
        self._sessions: dict[int, onnxruntime.InferenceSession] = {}
        self._lock = Lock()

    def run(self, inputs: Mapping[str, NDArray[Any]], outputs: Sequence[str], threads: int) -> list[NDArray[Any]]:
        return list(self._session(threads).run(list(outputs), dict(inputs)))

    def _session(self, threads: int) -> onnxruntime.InferenceSession:
        with self._lock:
            self._sessions[threads] = self._sessions.pop(threads, None) or self._open(threads)
            if len(self._sessions) > self._most_sessions:
                del self._sessions[next(iter(self._sessions))]
            return self._sessions[threads]

    def _open(self, threads: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.add_session_config_entry('session.intra_op.allow_spinning', '0')
        options.enable_mem_pattern = False  # a pattern is kept for every input size, and photos come in many
        providers = [self._provider, *_FALLBACKS.get(self._provider, [])]
        session = onnxruntime.InferenceSession(self._model, options, providers=providers)
        if session.get_providers()[0] != self._provider:
            raise NoveltyError(
                ErrorCode.INVALID_SETTING, f'The provider {self._provider} could not start; check its drivers.')
        return session
