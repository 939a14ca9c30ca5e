from itertools import product

import av
import numpy as np
import pytest
from helpers import write_video, write_wav

from avsr import AvsrError
from avsr.corpus import Utterance
from avsr.media import Streams, probe, read_frames, read_sound
from avsr.recording import Recording


def tone(rate):
    return 0.9 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)


def test_any_rate_and_layout_becomes_16_khz_mono_without_clipping(tmp_path):
    samples = read_sound(write_wav(tmp_path / "a.wav", [tone(44100), tone(44100)], 44100)).samples
    assert len(samples) == 16000
    np.testing.assert_allclose(samples[100:-100], tone(16000)[100:-100], atol=1e-2)


def test_streams_keep_their_places_on_a_clock_that_starts_with_the_file(tmp_path):
    pictures = [np.full((16, 16, 3), grey, np.uint8) for grey in (10, 100, 200)]
    path = write_video(tmp_path / "a.mkv", pictures, [100, 140, 300], tone(16000), sound_start=0.35)
    shown = [(round(frame.time, 6), frame.grey()[0, 0]) for frame in read_frames(path)]
    assert shown == [(0, 10), (0.04, 100), (0.2, 200)]
    times = Recording(Utterance("a", path), read_sound(path)).times
    assert times[[0, 1, -1]].tolist() == pytest.approx([0.25, 0.26, 1.25])


def test_a_gap_in_the_audio_keeps_what_follows_in_its_place(tmp_path):
    with av.open(str(tmp_path / "a.mka"), "w") as container:
        stream = container.add_stream("pcm_f32le", 16000, layout="mono")
        for start in (0, 1600, 8000):
            frame = av.AudioFrame.from_ndarray(np.ones((1, 1600), np.float32), "flt", "mono")
            frame.sample_rate, frame.pts = 16000, start
            container.mux(stream.encode(frame))
    assert read_sound(tmp_path / "a.mka").samples.tolist() == [1] * 3200 + [0] * 4800 + [1] * 1600


def test_a_missing_stream_is_no_error(tmp_path):
    sound = write_wav(tmp_path / "a.wav", tone(16000))
    video = write_video(tmp_path / "a.mkv", [np.zeros((16, 16, 3), np.uint8)])
    assert (probe(sound), list(read_frames(sound))) == (Streams(audio=True, video=False), [])
    assert (probe(video), read_sound(video)) == (Streams(audio=False, video=True), None)


@pytest.mark.parametrize(("degrees", "mirrored"), list(product([0, 90, 180, -90], [False, True])))
def test_a_turned_or_mirrored_video_is_shown_as_it_was_meant(degrees, mirrored, tmp_path):
    upright = np.zeros((32, 64), np.uint8)
    upright[:16, :32] = 255
    stored = np.rot90(upright[:, ::-1] if mirrored else upright, -degrees // 90).copy()
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", 25, width=stored.shape[1], height=stored.shape[0])
        stream.set_display_rotation(degrees, hflip=mirrored)  # anticlockwise, and then mirrored
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(stored, "gray")), *stream.encode(None)])
    (frame,) = read_frames(tmp_path / "a.mp4")
    assert np.array_equal(frame.grey() > 128, upright > 128)


def test_a_tag_that_is_not_utf8_does_not_matter(tmp_path):
    plain = write_wav(tmp_path / "plain.wav", tone(16000))
    tags = b"INFOINAM" + (4).to_bytes(4, "little") + "Zoé\0".encode("latin-1")
    body = plain.read_bytes()[8:] + b"LIST" + len(tags).to_bytes(4, "little") + tags
    (tmp_path / "tagged.wav").write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    assert np.array_equal(read_sound(tmp_path / "tagged.wav").samples, read_sound(plain).samples)


@pytest.mark.parametrize(
    ("content", "message"), [(None, "is not a file"), (b"", "cannot be read"), (b"hi", "cannot be")]
)
def test_a_bad_file_is_named(content, message, tmp_path):
    if content is not None:
        (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(AvsrError, match=rf"bad\.mp4 {message}"):
        read_sound(tmp_path / "bad.mp4")


def test_a_recording_past_the_limit_is_refused(tmp_path):
    with pytest.raises(AvsrError, match=r"long\.wav is longer than the limit of 300 seconds"):
        probe(write_wav(tmp_path / "long.wav", np.zeros(301 * 8000), 8000))
