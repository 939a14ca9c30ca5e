import shutil
from contextlib import nullcontext

import numpy as np
import pytest
from helpers import run, write_wav

from avsr import AvsrError
from avsr.corpus import load_corpus
from avsr.media import read_sound
from avsr.settings import CorpusSettings


def test_a_sound_corpus_passes(demo):
    output = run("check", "corpus=manifest", f"corpus.path={demo.manifest}", "corpus.mouth_only=true").stdout
    assert output == "Utterances: 84 train, 12 dev, 24 test. Problems: 0. Notes: 0.\n"


def test_every_problem_is_listed_in_one_pass(demo, tmp_path):
    for name, clip in {"good": 0, "copy": 0, "other": 1, "twin": 2, "dev": 3}.items():
        shutil.copy(demo.clips[clip], tmp_path / f"{name}.mp4")
    (tmp_path / "broken.mp4").write_text("not a video")
    speech = read_sound(demo.clips[4]).samples / 2
    write_wav(tmp_path / "silent.wav", np.zeros(32000))
    write_wav(tmp_path / "short.wav", speech[8000:9000])
    write_wav(tmp_path / "long.wav", np.zeros(301 * 8000), 8000)
    write_wav(tmp_path / "phone.wav", speech[::2], 8000)
    rows = {
        "a,good.mp4,one,train": None,
        "b,dev.mp4,one,dev": None,
        "c,phone.wav,one,train": None,
        "d,copy.mp4,one,test": "are the same recording",
        "a,twin.mp4,one,train": "line 6: the id 'a' is already on line 2",
        "e,absent.mp4,one,train": "absent.mp4 is not a file",
        "f,broken.mp4,one,train": "broken.mp4 cannot be read",
        "g,silent.wav,one,train": "silent.wav) has a transcript, but only silence",
        "h,short.wav,seven seven,train": "short.wav) is too short",
        "i,long.wav,one,train": "long.wav is longer than the limit",
        "j,other.mp4,zorblat,train": "'zorblat' (in j) has no pronunciation",
        "k,x.mp4,one,tran": "line 13: the split is 'tran'",
        'm,z.mp4,"one" two,train': "line 14: ',' expected",
        "l,y.mp4,one, two,train": "line 15: 5 cells",
    }
    (tmp_path / "m.csv").write_text("\n".join(["id,path,text,split", *rows]))
    (tmp_path / "my.dict").write_text("one w a n\nseven s e v e n\n")
    options = "corpus=manifest", "corpus.path=m.csv", "corpus.mouth_only=true", "language=other", "lexicon=my.dict"
    lines = run("check", *options, cwd=tmp_path, fails=True).stdout.splitlines()
    problems, expected = [line for line in lines if line.startswith("problem: ")], list(filter(None, rows.values()))
    assert [sum(part in line for line in problems) for part in expected] == [1] * len(problems), lines
    assert "note: phone.wav has a bandwidth of 4 kHz, unlike most of the corpus." in lines


@pytest.mark.parametrize(
    ("segments", "refused"), [("0 5|5 9", False), ("0 5|4.8 9", False), ("0 5|1 4", True), ("0 5|0 5", True)]
)
def test_one_recording_may_be_in_two_splits_but_none_of_its_speech(segments, refused, tmp_path):
    write_wav(tmp_path / "a.wav", np.full(100, 0.1))
    for split, times in zip(("train", "test"), segments.split("|"), strict=True):
        (tmp_path / split).mkdir()
        for name, text in {"wav.scp": "r a.wav", "segments": f"{split} r {times}", "text": f"{split} hi"}.items():
            (tmp_path / split / name).write_text(text)
    with pytest.raises(AvsrError, match="are the same recording") if refused else nullcontext():
        assert len(load_corpus(CorpusSettings(layout="kaldi", path=tmp_path)).utterances) == 2


def test_a_video_in_two_splits_is_refused_though_the_sounds_differ(tmp_path):
    for name in ("a.mp4", "a.wav"):
        (tmp_path / name).write_text(name)
    (tmp_path / "m.csv").write_text("id,path,audio,split,text\nx,a.mp4,,train,hi\ny,a.mp4,a.wav,test,hi\n")
    with pytest.raises(AvsrError, match="are the same recording"):
        load_corpus(CorpusSettings(layout="manifest", path=tmp_path / "m.csv"))
