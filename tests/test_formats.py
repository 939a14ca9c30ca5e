"""Each output, read back by another project's parser."""

import html
import json
import shutil

import pytest
import srt
import webvtt
from helpers import run
from lhotse import SupervisionSegment, SupervisionSet
from lhotse.kaldi import load_kaldi_text_mapping
from praatio import textgrid

from avsr import Transcript, Word
from avsr.cli import formats


@pytest.fixture(scope="module")
def decoded(demo, tmp_path_factory):
    """The folder of outputs, and each id's words as the JSON lines give them."""
    folder = tmp_path_factory.mktemp("formats")
    (folder / "in/day 1").mkdir(parents=True)
    for name, clip in zip(("day 1/é", "b"), demo.clips, strict=False):
        shutil.copy(clip, folder / f"in/{name}.mp4")
    run("decode", f"model={demo.model}", "input=in", "out=out", "format=[kaldi,srt,vtt,textgrid]", cwd=folder)
    lines = map(json.loads, (folder / "out/words.jsonl").read_text().splitlines())
    words = {line["id"]: [(w["start"], w["end"], w["text"]) for w in line["words"]] for line in lines}
    assert [text_of(words[name]) for name in ("day 1/é", "b")] == list(demo.texts.values())[:2]
    return folder / "out", words


def text_of(words):
    return " ".join(text for *_, text in words)


def seconds(clock):
    hours, minutes, rest = map(float, clock.split(":"))
    return 3600 * hours + 60 * minutes + rest


def test_kaldi_text(decoded):
    out, words = decoded
    assert load_kaldi_text_mapping(out / "kaldi.txt") == {
        "b": text_of(words["b"]),
        "day_1/é": text_of(words["day 1/é"]),
    }


def test_ctm(decoded):
    out, words = decoded
    whole = SupervisionSet.from_segments([SupervisionSegment(name, name, 0, 60) for name in ("b", "day_1/é")])
    segments = {segment.id: segment for segment in whole.with_alignment_from_ctm(out / "hyp.ctm")}
    for name in words:
        segment = segments[name.replace(" ", "_")]
        found = [(pytest.approx(i.start), pytest.approx(i.end), i.symbol) for i in segment.alignment["word"]]
        assert found == words[name]


def test_subtitles(decoded):
    out, words = decoded
    for name, own in words.items():
        subrip = srt.parse((out / f"srt/{name}.srt").read_text())
        for cues in (
            [(cue.start.total_seconds(), cue.end.total_seconds(), cue.content) for cue in subrip],
            [(seconds(cue.start), seconds(cue.end), cue.text) for cue in webvtt.read(out / f"vtt/{name}.vtt")],
        ):
            assert (cues[0][0], cues[-1][1]) == pytest.approx((own[0][0], own[-1][1]))
            assert text_of(cues).split() == text_of(own).split()


def test_textgrid(decoded):
    out, words = decoded
    for name, own in words.items():
        grid = textgrid.openTextgrid(str(out / f"textgrid/{name}.TextGrid"), False, "error")
        assert list(map(tuple, grid.getTier("words").entries)) == own and grid.maxTimestamp > own[-1][1]


def test_an_alignment_is_printed_with_a_tier_of_phonemes(demo, tmp_path):
    clip = demo.clips[0]
    process = run("align", f"model={demo.model}", f"input={clip}", f"text={demo.texts[clip]}", "format=textgrid")
    (tmp_path / "a.TextGrid").write_text(process.stdout)
    words, phones = (tier.entries for tier in textgrid.openTextgrid(str(tmp_path / "a.TextGrid"), False, "error").tiers)
    assert text_of(words) == demo.texts[clip] and {word.start for word in words} < {phone.start for phone in phones}


def test_markup_stays_text_and_times_run_past_an_hour(tmp_path):
    texts = ['say"so"', "<b>", "r&d", "-->"] * 30
    transcript = Transcript("a", tuple(Word(t, 3590 + n / 2, 3590.5 + n / 2, None) for n, t in enumerate(texts)))
    cues = list(srt.parse(formats.srt(transcript)))
    assert " ".join(cue.content for cue in cues).split() == texts and cues[-1].end.total_seconds() == 3650
    assert all((cue.end - cue.start).total_seconds() <= 7 for cue in cues)
    assert all(len(lines := cue.content.split("\n")) <= 2 and max(map(len, lines)) <= 42 for cue in cues)
    captions = webvtt.from_string(formats.webvtt(transcript))
    assert html.unescape(" ".join(caption.text for caption in captions)).split() == texts
    (tmp_path / "a.TextGrid").write_text(formats.textgrid(transcript, 3700))
    assert [e.label for e in textgrid.openTextgrid(str(tmp_path / "a.TextGrid"), False).tiers[0].entries] == texts


def test_an_id_cannot_lead_out_of_the_folder(demo, tmp_path):
    (tmp_path / "m.csv").write_text(f"id,path,text,split\n../../up,{demo.clips[0]},one,test\n")
    run("decode", f"model={demo.model}", "corpus=manifest", "corpus.path=m.csv", "out=out", "format=srt", cwd=tmp_path)
    assert [file.parent for file in tmp_path.rglob("*.srt")] == [tmp_path / "out/srt"]
