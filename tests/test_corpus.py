from collections import Counter
from pathlib import Path

import pytest

from avsr import AvsrError
from avsr.corpus import Utterance, load_corpus
from avsr.corpus.folder import find_recordings
from avsr.corpus.manifest import read_manifest
from avsr.corpus.splits import assign_splits
from avsr.settings import CorpusSettings


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def split(speakers, each, **options):
    utterances = [Utterance(f"{s}_{n}", Path(f"{s}_{n}"), speaker=s) for s in speakers for n in range(each)]
    return assign_splits(utterances, CorpusSettings(layout="manifest", **options))


def test_grid_as_it_is_released(tmp_path):
    touch(tmp_path, "s1/bbaf2n.mpg", "s1/Thumbs.db", "__MACOSX/s1/._bbaf2n.mpg", "s22/video/mpg_6000/swizzp.mpg")
    corpus = load_corpus(CorpusSettings(layout="grid", path=tmp_path))
    assert [(u.id, u.speaker, " ".join(u.words)) for u in corpus.utterances] == [
        ("s1_bbaf2n", "s1", "bin blue at f two now"),
        ("s22_swizzp", "s22", "set white in z zero please"),
    ]
    assert len(corpus.grammar.words) == 51


def test_grid_with_split_lists_matches_the_corpus_own_transcripts(data):
    corpus = load_corpus(CorpusSettings(layout="grid", path=data / "grid"))
    assert Counter(utterance.split for utterance in corpus.utterances) == {"train": 600, "dev": 100, "test": 200}
    for utterance in corpus.utterances:
        spoken = (data / f"grid/alignments/s1/{utterance.path.stem}.align").read_text().split()[2::3]
        assert list(utterance.words) == [word for word in spoken if word not in ("sil", "sp")]


def test_a_listed_clip_that_is_absent_is_named(tmp_path):
    touch(tmp_path, "s1/bbaf2n.mp4", "splits/train.txt")
    (tmp_path / "splits/train.txt").write_text("s1/bbaf2n\ns1/bbaf3s\n")
    with pytest.raises(AvsrError, match=r"train\.txt, line 2: there is no clip s1/bbaf3s"):
        load_corpus(CorpusSettings(layout="grid", path=tmp_path))


@pytest.mark.parametrize(
    "text",
    [
        'path\ttext\nmy clips/é.mp4\t"Hello, there\nb.wav\t\n',
        '\ufeffText,PATH,\r\n\r\n"Hello, there",my clips/é.mp4,\r\n,b.wav,\r\n,,\r\n',
        "path; text\nmy clips\\é.mp4; Hello, there\nb.wav;",
        '"path"\t"text"\n"my clips/é.mp4"\t"Hello there"\n"b.wav"\t""\n',
        '"path";"text"\n"my clips/é.mp4";"Hello\nthere"\n"b.wav";""\n',
        "sep=,\nMy recordings,\n\npath,text\nmy clips/é.mp4,Hello there\nb.wav,\n",
    ],
)
def test_manifests_as_people_save_them(text, tmp_path):
    (tmp_path / "m.csv").write_bytes(text.encode())
    assert read_manifest(tmp_path / "m.csv").utterances == [
        Utterance("my clips/é", tmp_path / "my clips/é.mp4", ("hello", "there")),
        Utterance("b", tmp_path / "b.wav"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"file,words\na.wav,hi", "columns 'path' and 'text'"),
        (b"a.wav,hi\npath,text\nz.wav,hi", "header row above its recordings"),
        (b"Title\npath,text\na.wav,hi, there", "line 3: 3 cells under 2 columns.* quote any ','"),
        (b'path\ttext\na.wav\t"hi\nthere"', "line 3: .* keep tabs and line breaks out"),
        (b'path,text\na.wav,"hi\nb.wav,there\n', "quotation marks"),
        (b"path,text,split\na.wav,hi,train\nb.wav,hi,", "line 3: the split is ''"),
        (b"path,text,split\na.wav,hi,train\n./a.wav,hi,test", "line 3: .* already on line 2"),
        (b"path,text,id\na.wav,hi,x\nb.wav,hi,x", "line 3: the id 'x' is already on line 2"),
        (b"path,text\na.wav,caf\xe9", "line 2: this is not UTF-8"),
        (b'path,text\na.wav,"hi\nb.wav,there"\n', "line 2: a cell runs on"),
        (b"path,text\n", "lists no recordings"),
    ],
)
def test_a_faulty_manifest_is_explained(content, message, tmp_path):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(AvsrError, match=message):
        read_manifest(tmp_path / "m.csv")


def test_each_speaker_is_split_80_20_with_a_dev_part_by_the_seed():
    utterances = split("abc", 50)
    sizes = {"train": 35, "dev": 5, "test": 10}
    assert Counter((u.speaker, u.split) for u in utterances) == {(s, k): n for s in "abc" for k, n in sizes.items()}
    assert set(split("cba", 50)) == set(utterances) != set(split("abc", 50, seed=1))


def test_speakers_with_one_utterance_each_still_fill_every_split():
    assert Counter(u.split for u in split(map(str, range(100)), 1)) == {"train": 70, "dev": 10, "test": 20}


def test_unseen_speakers():
    assert Counter((u.speaker, u.split) for u in split("ab", 8, test_speakers=["b"])) == {
        ("a", "train"): 7,
        ("a", "dev"): 1,
        ("b", "test"): 8,
    }
    named = split("abc", 8, test_speakers=["b"], dev_speakers=["c"])
    assert {(u.speaker, u.split) for u in named} == {("a", "train"), ("b", "test"), ("c", "dev")}
    with pytest.raises(AvsrError, match="no speaker z"):
        split("ab", 8, test_speakers=["z"])


def test_ids_in_a_folder(tmp_path):
    touch(tmp_path, "a.MP4", "day 1/take.2.wav", "notes.txt", "._a.MP4")
    assert [utterance.id for utterance in find_recordings(tmp_path)] == ["a", "day 1/take.2"]
    touch(tmp_path, "a.wav")
    with pytest.raises(AvsrError, match="both have the id 'a'"):
        find_recordings(tmp_path)
