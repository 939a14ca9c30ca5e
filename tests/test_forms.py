"""A few GRID clips in each form that people bring. `make robustness` measures the same on the whole test split."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import run, write_wav

from avsr import Recognizer
from avsr.audio.noise import Babble
from avsr.corpus import Utterance
from avsr.corpus.grid import read_grid
from avsr.scoring import count_edits, word_errors
from avsr.settings import Fusion
from avsr.transcript import joined
from benchmarks.clips import RATE, Clip
from benchmarks.forms import forms, in_babble

CLIPS = 3


@pytest.fixture(scope="module")
def recognizer(grid_run):
    return Recognizer.load(grid_run / "model")


@pytest.fixture(scope="module")
def spoken(data):
    return read_grid(data / "grid").part("test")[::25]


@pytest.fixture(scope="module")
def clips(spoken, data):
    babble = Babble.read(data / "noise/babble_test.flac")
    return [in_babble(Clip.read(utterance.path), babble, utterance.id, -5) for utterance in spoken[:CLIPS]]


@pytest.fixture(scope="module")
def strangers(data):
    return [Clip.read(path) for path in sorted((data / "grid/other_speakers").glob("*.mpg"))[:4]]


def decoded(recognizer, clips, folder):
    files = [clip.write(folder / str(number)) for number, clip in enumerate(clips)]
    batches = recognizer.score([Utterance(path.stem, path, audio=audio) for path, audio in files], ["auto", "video"])
    return list(joined(piece for scores in batches for piece in recognizer.decode(scores, Fusion(mode="auto"))))


def errors(references, transcripts):
    return count_edits([r.words for r in references], [t.words for t in transcripts])[:, 1:].sum()


@pytest.fixture(scope="module")
def clean(recognizer, clips, tmp_path_factory):
    return decoded(recognizer, clips, tmp_path_factory.mktemp("clean"))


@pytest.mark.parametrize("name", forms([]))
def test_each_form_gives_the_clean_clips_words(name, recognizer, clips, clean, spoken, strangers, tmp_path):
    transcripts = decoded(recognizer, map(forms(strangers)[name], clips), tmp_path)
    assert [(t.error, t.missing) for t in transcripts] == [(None, None)] * CLIPS
    assert errors(spoken[:CLIPS], transcripts) <= errors(spoken[:CLIPS], clean) + 1  # a close call may flip
    delay = 2 * (name == "a title card")
    for transcript, reference in zip(transcripts, clean, strict=True):
        assert transcript.timed_words[2].start == pytest.approx(reference.timed_words[2].start + delay, abs=0.1)


def test_those_clips_need_their_video(recognizer, clips, clean, spoken, tmp_path):
    unseen = decoded(recognizer, [replace(clip, times=clip.times[:0]) for clip in clips], tmp_path)
    assert errors(spoken[:CLIPS], unseen) > errors(spoken[:CLIPS], clean) + 1


def test_the_window_stays_on_the_speaker_beside_a_larger_face(recognizer, clips, strangers, tmp_path):
    paths = [
        forms(strangers)["a larger, silent second face"](c).write(tmp_path / str(n))[0] for n, c in enumerate(clips)
    ]
    paths += [clip.write(tmp_path / f"alone{number}")[0] for number, clip in enumerate(clips)]
    (read,) = recognizer.reader(["video"]).batches([Utterance(path.stem, path) for path in paths], "Reading")
    for beside, alone in zip(read[:CLIPS], read[CLIPS:], strict=True):
        pairs = zip(beside.mouths.images.flatten(1), alone.mouths.images.flatten(1), strict=True)
        assert min(np.corrcoef(*pair)[0, 1] for pair in pairs) > 0.7


def test_a_long_recording_scores_as_its_clips_do_with_times_from_its_start(recognizer, spoken, tmp_path):
    order = spoken * 2
    whole = replace(Clip.joined([u.path for u in order]), suffix=".mp4", audio_codec="aac").write(tmp_path / "long")[0]
    parts = recognizer.transcribe([utterance.path for utterance in order])
    said = Utterance("", whole, tuple(word for utterance in order for word in utterance.words))
    (transcript,) = recognizer.transcribe(whole)
    assert errors([said], [transcript]) <= errors(order, parts) + 1
    starts = [3 * place + word.start for place, part in enumerate(parts) for word in part.timed_words]
    assert [word.start for word in transcript.timed_words] == pytest.approx(starts, abs=0.15)
    seen = errors(order, recognizer.transcribe([utterance.path for utterance in order], "video"))
    (read,) = recognizer.transcribe(whole, "video")
    assert len(read.words) == len(said.words)  # no sentence is made up or lost
    assert errors([said], [read]) <= seen + 2 * 6  # one sentence may be misread, and each is there twice


def test_mpg_files_joined_byte_for_byte_play_one_after_another(recognizer, data, tmp_path):
    originals = sorted((data / "grid/original").glob("*.mpg"))[:3]
    (tmp_path / "all.mpg").write_bytes(b"".join(path.read_bytes() for path in originals))
    (transcript,) = recognizer.transcribe(tmp_path / "all.mpg")
    assert transcript.text == " ".join(part.text for part in recognizer.transcribe(originals))
    assert 6 < transcript.timed_words[12].start < 8


@pytest.mark.parametrize("grammar", [True, False])
def test_silence_and_steady_noise_give_no_words(grammar, grid_run, clips, tmp_path):
    chance, seconds = np.random.default_rng(0), np.arange(3 * RATE) / RATE
    hiss, face = chance.normal(size=3 * RATE) / 20, next(iter(clips[0].pictures))
    sounds = [
        0 * hiss,
        hiss / 300,
        hiss,
        np.convolve(hiss, np.ones(40) / 8, "same"),
        np.sin(314 * seconds) / 4 + hiss / 50,
    ]
    still = [(face + chance.normal(0, 2, face.shape)).clip(0, 255).astype(np.uint8) for _ in range(75)]
    views = {"still": still, "empty": [0 * face] * 75, "none": []}
    files = [
        Clip(pictures, np.arange(len(pictures)) / 25, sound[None]).write(tmp_path / f"{view}{number}")[0]
        for view, pictures in views.items()
        for number, sound in enumerate(sounds)
    ]
    recognizer = Recognizer.load(grid_run / "model", grammar=grammar)
    for mode in ("auto", "audio", "video", "stack"):
        assert [(t.text, t.error) for t in recognizer.transcribe(files, mode)] == [("", None)] * len(files)


def test_the_lips_stand_in_for_a_dead_microphone_and_for_a_dropout(recognizer, spoken, tmp_path):
    whole, hiss = [Clip.read(u.path) for u in spoken], np.random.default_rng(0).normal(0, 1e-4, (1, 3 * RATE))
    seen = errors(spoken, recognizer.transcribe([u.path for u in spoken], "video"))
    dead = decoded(recognizer, [replace(clip, samples=hiss) for clip in whole], tmp_path / "dead")
    assert {t.missing for t in dead} == {"audio"} and errors(spoken, dead) <= seen + 2
    for clip in whole:
        clip.samples[:, int(0.8 * RATE) : int(1.9 * RATE)] = 0
    assert errors(spoken, decoded(recognizer, whole, tmp_path / "dropout")) <= seen + 2


def test_digital_silence_inside_a_sentence_is_heard_as_a_pause_and_does_not_make_two_of_it(
    recognizer, spoken, tmp_path
):
    words = {"zeros": [], "room": []}
    for utterance, before in zip(spoken, recognizer.transcribe([u.path for u in spoken], "audio"), strict=True):
        samples, place = Clip.read(utterance.path).samples[0] / 2, round(before.timed_words[4].start * RATE)
        room = np.resize(samples[1600:4800], round(1.2 * RATE))
        for name, pause in (("zeros", 0 * room), ("room", room)):
            file = write_wav(tmp_path / f"{name}.wav", np.insert(samples, place, pause))
            words[name].append(recognizer.transcribe(file)[0].words)
    assert {len(sentence) for sentence in words["zeros"]} == {6} and word_errors(words["room"], words["zeros"]) <= 3


def test_a_manifest_names_the_sound_that_is_in_another_file(grid_run, spoken, tmp_path):
    for utterance in spoken[:2]:
        replace(Clip.read(utterance.path), sound_apart=True).write(tmp_path / utterance.id)
    rows = [f"{u.id}.mkv,{u.id}.wav,test,{' '.join(u.words)}" for u in spoken[:2]]
    (tmp_path / "m.csv").write_text("\n".join(["path,audio,split,text", *rows]))
    corpus = "corpus=manifest", "corpus.path=m.csv"
    process = run("decode", f"model={grid_run}/model", *corpus, "fusion=audio", "format=kaldi", cwd=tmp_path)
    expected = Recognizer.load(grid_run / "model").transcribe([u.path for u in spoken[:2]], "audio")
    assert process.stdout.splitlines() == [f"{u.id} {t.text}" for u, t in zip(spoken, expected, strict=False)]
