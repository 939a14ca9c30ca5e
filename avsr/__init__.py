"""Speech recognition from sound and lips together."""

from avsr.errors import AvsrError

# So that --help and a misspelt option do not wait for torch.
lazy from avsr.model.words import Word
lazy from avsr.recognizer import Recognizer
lazy from avsr.settings import Beam, Fusion, NGramSettings
lazy from avsr.transcript import Transcript
lazy from avsr.vision.tracking import trace_lips

__all__ = ["AvsrError", "Beam", "Fusion", "NGramSettings", "Recognizer", "Transcript", "Word", "trace_lips"]
