import av
import numpy as np
import pytest
from helpers import read_mouths, write_video, write_wav

from avsr import AvsrError
from avsr.corpus import Span, Utterance
from avsr.corpus.kaldi import read_kaldi
from avsr.media import probe, read_sound
from avsr.vision.mouths import THUMBNAIL


def write(folder, **tables):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in tables.items():
        (folder / name.replace("_", ".")).write_bytes(text.encode())
    return folder


def test_a_recipes_data_folder(tmp_path):
    (tmp_path / "my audio").mkdir()
    long = write_wav(tmp_path / "my audio/long.wav", np.zeros(9))
    segments = "a rec 0.5 2\r\n\r\nb\trec 2 -1\r\n"
    write(tmp_path / "data/train_si", wav_scp="rec my audio/long.wav\n", segments=segments, text="\ufeffa ROOM 12\nb\n")
    write(tmp_path / "data/eval92", wav_scp=f"c {long}\n", text="c <unk> Yes", utt2spk="c ana\n")
    assert read_kaldi(tmp_path / "data", "en").utterances == [
        Utterance("a", long, ("room", "twelve"), "unknown", "train", Span(0.5, 2)),
        Utterance("b", long, (), "unknown", "train", Span(2, np.inf)),
        Utterance("c", long, ("yes",), "ana", "test"),
    ]


def test_a_split_may_have_its_long_name(tmp_path):
    for name in ("training", "validation"):
        write(tmp_path / name, wav_scp=f"{name} {name}.wav\n", text=f"{name} yes\n")
    assert [utterance.split for utterance in read_kaldi(tmp_path, "en").utterances] == ["train", "dev"]


def test_a_command_is_refused_and_never_run(tmp_path):
    write(tmp_path, wav_scp=f"a a.wav\nb touch {tmp_path}/ran | \n", text="a x\nb y\n")
    with pytest.raises(AvsrError, match=r"wav\.scp, line 2: this is a command"):
        read_kaldi(tmp_path, "en")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"text": "a x\na y"}, r"text, line 2: 'a' is listed twice"),
        ({"text": "a x\nb y"}, r"wav\.scp has no line for b"),
        ({"text": ""}, r"text has no line for a"),
        ({"segments": "a a 1"}, "segments, line 1: write `utterance"),
        ({"segments": "a a 2 1"}, "before it ends"),
        ({"segments": "a other 1 2"}, "no recording 'other'"),
    ],
)
def test_a_broken_table_is_named(tables, message, tmp_path):
    with pytest.raises(AvsrError, match=message):
        read_kaldi(write(tmp_path, **{"wav_scp": "a a.wav", "text": "a x"} | tables), "en")


def test_an4(data):
    corpus = read_kaldi(data / "an4", "en")
    assert [len(corpus.part(split)) for split in ("train", "dev", "test")] == [859, 89, 130]
    assert all(utterance.path.is_file() for utterance in corpus.utterances)


@pytest.mark.parametrize(("suffix", "codec"), [("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "mp3"), ("m4a", "aac")])
def test_a_segment_is_that_part_of_the_whole(suffix, codec, tmp_path):
    times = np.arange(20 * 44100) / 44100
    with av.open(str(path := tmp_path / f"a.{suffix}"), "w") as container:
        stream = container.add_stream(codec, 44100, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.sin(times**2 * 40, dtype=np.float32)[None] / 2, "flt", "mono")
        frame.sample_rate, frame.pts = 44100, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    whole = read_sound(path)
    for start, end in ((0, 1), (0.7, 3), (12.345, 14), (18, np.inf)):
        part, first = read_sound(path, Span(start, end)), round(start * 16000)
        assert part.start == pytest.approx(whole.start + start, abs=1e-4)
        assert len(part.samples) == pytest.approx(min(end * 16000, len(whole.samples)) - first, abs=1)
        assert np.abs(part.samples[:15000] - whole.samples[first : first + 15000]).max() < 0.05
    with pytest.raises(AvsrError, match="ends before its segment at 30 seconds"):
        read_sound(path, Span(30, 31))


def test_the_limit_on_length_is_for_the_segment(tmp_path):
    path = write_wav(tmp_path / "a.wav", np.full(400 * 8000, 0.1), 8000)
    assert probe(path, Span(390, 395)).audio and len(read_sound(path, Span(390, 395)).samples) == 80000
    with pytest.raises(AvsrError, match="longer than the limit"):
        probe(path, Span(5, np.inf))


def test_a_segment_has_its_own_mouths(tmp_path):
    pictures = [np.full((20, 32, 3), shade, np.uint8) for shade in range(250)]
    path = write_video(tmp_path / "a.mkv", pictures, samples=np.full(160000, 0.1))
    for start in (6, 2):
        mouths = read_mouths(path, THUMBNAIL, True, tmp_path, Span(start, start + 1))
        assert (mouths.times[0], mouths.times[-1]) == pytest.approx((start, start + 1), abs=0.05)
        assert mouths.images[:, 0, 0].tolist() == pytest.approx((25 * mouths.times).tolist(), abs=1)
