"""Speech recognition from sound and lips together."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from avsr.errors import AvsrError

if TYPE_CHECKING:
    from avsr.recognizer import Beam, Fusion, NGramSettings, Recognizer, Transcript, Word
    from avsr.vision.tracking import trace_lips

__all__ = ["AvsrError", "Beam", "Fusion", "NGramSettings", "Recognizer", "Transcript", "Word", "trace_lips"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that --help and a misspelt option do not wait for torch.
    if name in __all__:
        return getattr(import_module("avsr.vision.tracking" if name == "trace_lips" else "avsr.recognizer"), name)
    raise AttributeError(f"module 'avsr' has no attribute {name!r}")
