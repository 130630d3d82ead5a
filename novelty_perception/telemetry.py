"""Turns off the usage reports of ONNX Runtime and of the Hugging Face libraries."""

import os
import sys


def disable_telemetry() -> None:
    """Call before importing onnxruntime, huggingface_hub or transformers, which read these variables only once.

    If the host program has imported ONNX Runtime already, its device id and its first event cannot be taken back.
    """
    os.environ.update(ORT_DISABLE_TELEMETRY='1', HF_HUB_DISABLE_TELEMETRY='1')
    if runtime := sys.modules.get('onnxruntime'):
        runtime.disable_telemetry_events()
    if hub_constants := sys.modules.get('huggingface_hub.constants'):
        vars(hub_constants)['HF_HUB_DISABLE_TELEMETRY'] = True
