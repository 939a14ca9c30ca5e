"""Lhotse's manifests as Lhotse writes them, LRS2 and LRS3, and GRID as Zenodo's archives unpack."""

import json

import numpy as np
import pytest
from helpers import write_wav
from lhotse import CutSet, Recording, RecordingSet, SupervisionSegment, SupervisionSet

from avsr import AvsrError
from avsr.corpus import Span, Utterance, load_corpus
from avsr.corpus.lhotse import read_lhotse
from avsr.corpus.lrs import read_lrs
from avsr.media import read_sound
from avsr.settings import CorpusSettings


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


@pytest.fixture
def talk(tmp_path):
    """Two people on two channels: the manifests, and the utterances that they mean."""
    path = write_wav(tmp_path / "talk é.wav", np.random.default_rng(0).uniform(-0.5, 0.5, (2, 10 * 16000)))
    recordings = RecordingSet.from_recordings([Recording.from_file(path, "talk")])
    supervisions = SupervisionSet.from_segments(
        [
            SupervisionSegment("a", "talk", 1, 2.5, 0, "Room 12.", speaker="ana"),
            SupervisionSegment("b", "talk", 3, 4, 1, "Yes", speaker="ben"),
        ]
    )
    meant = [
        Utterance("a", path, ("room", "twelve"), "ana", "dev", Span(1, 3.5), channel=0),
        Utterance("b", path, ("yes",), "ben", "dev", Span(3, 7), channel=1),
    ]
    return recordings, supervisions, meant


@pytest.mark.parametrize("suffix", ["jsonl.gz", "jsonl", "json"])
def test_lhotse_recordings_and_supervisions(suffix, talk, tmp_path):
    recordings, supervisions, meant = talk
    recordings.to_file(tmp_path / f"talks_recordings_valid.{suffix}")
    supervisions.to_file(tmp_path / f"talks_supervisions_valid.{suffix}")
    assert read_lhotse(tmp_path, "en").utterances == meant


@pytest.mark.parametrize("trimmed", [False, True])
def test_lhotse_cuts_give_the_samples_that_lhotse_loads(trimmed, talk, tmp_path):
    recordings, supervisions, meant = talk
    cuts = CutSet.from_manifests(recordings, supervisions)
    own = cuts.trim_to_supervisions(keep_overlapping=False).to_eager()
    (own if trimmed else cuts).to_file(tmp_path / "my_recordings_cuts_dev.jsonl.gz")
    assert read_lhotse(tmp_path, "en").utterances == meant
    for utterance, cut in zip(meant, own, strict=True):
        assert np.array_equal(
            read_sound(utterance.path, utterance.span, channel=utterance.channel).samples, *cut.load_audio()
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda cut: cut["recording"]["sources"][0].update(type="command", source="touch ran"), "source is a command"),
        (lambda cut: cut["recording"]["sources"][0].update(type="url"), "source is a url"),
        (lambda cut: cut["recording"].update(transforms=[{"name": "Speed"}]), "does not apply Lhotse's Speed"),
        (lambda cut: cut["supervisions"][0].pop("text"), r"supervisions\.0\.text"),
    ],
)
def test_what_lhotse_would_compute_or_fetch_is_refused(change, message, talk, tmp_path):
    cut = next(iter(CutSet.from_manifests(*talk[:2]))).to_dict()
    change(cut)
    (tmp_path / "cuts.jsonl").write_text(f"\n{json.dumps(cut)}\n")
    with pytest.raises(AvsrError, match=rf"cuts\.jsonl, line 2: .*{message}"):
        read_lhotse(tmp_path / "cuts.jsonl", "en")


def summary(corpus):
    return {u.id: (" ".join(u.words), u.speaker, u.split) for u in corpus.utterances}


def test_lrs3(tmp_path):
    timed = "Text:  IT'S 2 {LG} LATE\nConf:  4\n\nWORD START END ASDSCORE\nIT'S 0.1 0.3 5.2\n"
    texts = {
        "pretrain/abc/00001": timed,
        "trainval/abc/50001": "\ufeffText: YES\r\nConf: 1\r\n",
        "test/xyz/00001": "No.",
    }
    write(tmp_path, {f"{name}.txt": text for name, text in texts.items()} | {f"{name}.mp4": "" for name in texts})
    assert summary(read_lrs(tmp_path, "en")) == {
        "pretrain/abc/00001": ("it's two late", "abc", "train"),
        "trainval/abc/50001": ("yes", "abc", "train"),
        "test/xyz/00001": ("no", "xyz", "test"),
    }
    (tmp_path / "test/xyz/00001.txt").unlink()
    with pytest.raises(AvsrError, match=r"00001\.mp4 has no transcript"):
        read_lrs(tmp_path, "en")


def test_lrs2_with_its_lists(tmp_path):
    names = [f"mvlrs_v1/main/63/0000{number}" for number in range(4)]
    write(tmp_path, {f"{name}.{suffix}": "Text:  HI" for name in names for suffix in ("mp4", "txt")})
    write(tmp_path, {"train.txt": "63/00000\n", "val.txt": "63/00001\n", "test.txt": "63/00002 NF\n"})
    splits = {name: split for name, (*_, split) in summary(read_lrs(tmp_path, "en")).items()}
    assert splits == dict(zip(names, ("train", "dev", "test"), strict=False))


def test_zenodos_grid_with_its_sound_and_alignments_beside_the_video(tmp_path):
    names = ["s1/bbaf2n.mpg", "s2/s2/swizzp.mpg", "audio_25k/s1/bbaf2n.wav", "alignments/s1/bbaf2n.align", "s1.zip"]
    write(tmp_path, {name: name for name in [*names, "__MACOSX/s1/._bbaf2n.mpg"]})
    corpus = load_corpus(CorpusSettings(layout="grid", path=tmp_path))
    assert {u.id: u.path for u in corpus.utterances} == {
        "s1_bbaf2n": tmp_path / names[0],
        "s2_swizzp": tmp_path / names[1],
    }
