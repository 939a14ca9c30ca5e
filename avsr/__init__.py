"""Speech recognition from sound and lips together."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from avsr.errors import AvsrError

if TYPE_CHECKING:
    from avsr.model.words import Word
    from avsr.recognizer import Recognizer
    from avsr.settings import Beam, Fusion, NGramSettings
    from avsr.transcript import Transcript
    from avsr.vision.tracking import trace_lips

__all__ = ["AvsrError", "Beam", "Fusion", "NGramSettings", "Recognizer", "Transcript", "Word", "trace_lips"]
_MODULES = {"Word": "model.words", "trace_lips": "vision.tracking"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that --help and a misspelt option do not wait for torch.
    if name in __all__:
        return getattr(import_module(f"avsr.{_MODULES.get(name, 'recognizer')}"), name)
    raise AttributeError(f"module 'avsr' has no attribute {name!r}")
