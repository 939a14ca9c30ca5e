import json
import shutil

import numpy as np
import pytest
from helpers import run, write_wav

from avsr import AvsrError, Recognizer
from avsr.media import read_sound


def test_fusion_beats_audio_in_babble_and_the_output_says_what_it_was_measured_on(demo):
    results = json.loads((demo.out / "results.json").read_text())["results"]
    wer = {(result["fusion"], result["snr"]): result["wer"] for result in results}
    assert len(wer) == 7 * 3 and wer["audio", "clean"] < 3
    for mode in ("video", "bayesian", "consonant", "stack_consonant", "auto"):
        assert wer[mode, 0] < wer["audio", 0] - 10
    assert "synthetic" in demo.process.stdout and all(result["synthetic"] for result in results)
    assert "babble made from the corpus's training speech" in demo.process.stdout


def test_audio_files_train_an_audio_only_model_with_the_users_lexicon_and_arpa(demo, tmp_path):
    rows = [(write_wav(tmp_path / f"{n}.wav", read_sound(c).samples), t) for n, (c, t) in enumerate(demo.texts.items())]
    rows.append((write_wav(tmp_path / "blip.wav", np.full(800, 0.1)), "seven seven"))
    lines = [f"{path.name},{text.upper()}.,{'test' if n < 10 else 'train'}" for n, (path, text) in enumerate(rows)]
    (tmp_path / "all.csv").write_text("\n".join(["path,text,split", *lines]))
    digits = sorted({word for _, text in rows for word in text.split()})
    (tmp_path / "letters.dict").write_text("".join(f"{word} {' '.join(word[:4])}\n" for word in digits))
    unigrams = "".join(f"-1 {word}\n" for word in [*digits, "</s>", "eleven"])
    (tmp_path / "loop.arpa").write_text(f"\\data\\\nngram 1=12\n\\1-grams:\n{unigrams}\\end\\\n")

    options = ["corpus=manifest", "corpus.path=all.csv", "lexicon=letters.dict", "lm=loop.arpa", "noise.snrs=[clean]"]
    process = run("train", "-m", *options, "seed=0,0", "trainer.max_epochs=8", "out=sweep", cwd=tmp_path)

    assert (tmp_path / "sweep/0/unaligned.txt").read_text() == "blip\n"
    assert "cannot say: blip" in process.stderr and "phonemes: eleven" in process.stderr
    first, second = (tmp_path / f"sweep/{job}/model" for job in (0, 1))
    assert (first / "tensors.safetensors").read_bytes() == (second / "tensors.safetensors").read_bytes()
    recognizer = Recognizer.load(first)
    assert [t.text for t in recognizer.transcribe([path for path, _ in rows[:4]])] == [text for _, text in rows[:4]]
    with pytest.raises(AvsrError, match="trained without video"):
        recognizer.transcribe(demo.clips[0], "bayesian")


def test_every_bad_file_is_named_before_training(demo, tmp_path):
    shutil.copy(demo.clips[0], tmp_path / "good.mp4")
    (tmp_path / "broken.mp4").write_text("not a video")
    (tmp_path / "m.tsv").write_text("path\ttext\ngood.mp4\tone\nbroken.mp4\ttwo\nabsent.mp4\tsix\n")
    errors = run("train", "corpus=manifest", "corpus.path=m.tsv", "out=run", cwd=tmp_path, fails=True).stderr
    assert "broken.mp4 cannot be read" in errors and "absent.mp4 is not a file" in errors
    assert not (tmp_path / "run").exists()


def test_video_with_no_face_is_not_taken_for_an_audio_corpus(demo, tmp_path):
    rows = [f"{clip}\t{text}" for clip, text in list(demo.texts.items())[:12]]
    (tmp_path / "m.tsv").write_text("\n".join(["path\ttext", *rows]))
    errors = run("train", "corpus=manifest", "corpus.path=m.tsv", cwd=tmp_path, fails=True).stderr
    assert "No training video shows a face" in errors and "corpus.mouth_only=true" in errors


def test_a_word_with_no_pronunciation_is_named(tmp_path):
    (tmp_path / "m.tsv").write_text("path\ttext\nclip.mp4\tone zorblat\n")
    (tmp_path / "my.dict").write_text("one o n e\n")
    options = "corpus=manifest", "corpus.path=m.tsv", "language=other", "lexicon=my.dict"
    errors = run("train", *options, cwd=tmp_path, fails=True).stderr
    assert "no pronunciation for 'zorblat' (in clip)" in errors and "lexicon=" in errors


def test_a_model_is_not_overwritten_unasked(demo):
    assert "overwrite=true" in run("train", *demo.corpus, f"out={demo.out}", fails=True).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "corpus= is required. Choose from grid, kaldi, lhotse, lrs, manifest, recorded, synthetic."),
        ("corpus=grid", "corpus.path= is required."),
        ("corpus.path=x", "corpus.path= needs corpus= too."),
        ("corpus=gird", "There is no corpus=gird. Choose from grid,"),
        ("corpus=grid corpus.pth=x", "Did you mean corpus.path?"),
        ("corpus=synthetic experiment=tbm", "Choose from tbm_paper, whole_word_dwt, whole_word_geometric."),
        ("corpus=synthetic hmm.components=0", "hmm.components=0 is not allowed."),
        ("corpus=synthetic +hmm.component=3", "hmm.component=3 is not allowed."),
        ("corpus=synthetic noise.snrs=5", "Write a list: [5]"),
        ("corpus=grid corpus.utterances=5", "There is no option corpus.utterances."),
        ("corpus=grid corpus.path=nowhere", "nowhere is not a folder."),
    ],
)
def test_a_wrong_option_gets_one_line(arguments, message, tmp_path):
    errors = run("train", *arguments.split(), cwd=tmp_path, fails=True).stderr
    assert message in errors and len(errors.splitlines()) == 1
