"""A file that FFmpeg reads, as timed samples and timed frames. Times are seconds from the start of the file."""

from avsr.media.container import MAX_SECONDS, MAX_UTTERANCE_SECONDS, Streams, TooLong, probe
from avsr.media.frames import Frame, read_frames
from avsr.media.sound import SAMPLE_RATE, Sound, read_sound, stream_sound

FRAME_RATE = 100  # of the features of both streams

__all__ = [
    "FRAME_RATE",
    "MAX_SECONDS",
    "MAX_UTTERANCE_SECONDS",
    "SAMPLE_RATE",
    "Frame",
    "Sound",
    "Streams",
    "TooLong",
    "probe",
    "read_frames",
    "read_sound",
    "stream_sound",
]
