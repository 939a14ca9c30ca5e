import json
import shutil
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from helpers import run, write_wav

from avsr import Recognizer

SWEEP = ["split=dev", "fusion=bayesian,consonant", "fusion.lambda_a=0.01", "fusion.lambda_v=0.01,3", "noise.snr=0,10"]


def read_json(path):
    return json.loads(path.read_text())


def test_one_file_prints_its_words_whatever_its_name(demo, tmp_path):
    name = "~l'été, ${clip} (1).mp4"
    shutil.copy(demo.clips[0], tmp_path / name)
    assert (
        run("decode", f"model={demo.model}", f"input={name}", cwd=tmp_path).stdout == demo.texts[demo.clips[0]] + "\n"
    )
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_a_folder_is_decoded_past_a_bad_file(demo, tmp_path):
    (tmp_path / "2024_01/deep").mkdir(parents=True)
    shutil.copy(demo.clips[0], tmp_path / "2024_01/deep/a.mp4")
    shutil.copy(demo.clips[1], tmp_path / "2024_01/z z.mp4")
    (tmp_path / "2024_01/bad.mp4").write_text("not a video")
    process = run("decode", f"model={demo.model}", "input=2024_01", "out=words", cwd=tmp_path, fails=True)
    assert "bad.mp4 cannot be read" in process.stderr
    first, second = list(demo.texts.values())[:2]
    assert (tmp_path / "words/hyp.txt").read_text() == f"bad\ndeep/a {first}\nz z\t{second}\n"


def test_the_saved_model_repeats_the_result_of_training(demo, tmp_path):
    run("decode", f"model={demo.model}", *demo.corpus, "fusion=stack_consonant", "noise.snr=0", f"out={tmp_path}")
    result = read_json(tmp_path / "results.json")
    assert result["wer"] > 0 and len(result["speakers"]) == 4
    assert result in read_json(demo.out / "results.json")["results"]


def test_a_sweep_keeps_jobs_apart_and_saves_its_best_point(demo, tmp_path):
    model = shutil.copytree(demo.model, tmp_path / "model")
    arguments = ["-m", f"model={model}", *demo.corpus, *SWEEP, "out=sweep", "save_best=true"]
    output = run("decode", *arguments, cwd=tmp_path).stdout

    jobs = [read_json(tmp_path / f"sweep/{number}/results.json") for number in range(8)]
    assert len({(job["fusion"], job["lambda_v"], job["snr"]) for job in jobs}) == 8
    assert sum(line.startswith("|") for line in output.splitlines()) == 2 + 4
    best = min((job for job in jobs if job["snr"] == 0), key=lambda job: job["wer"])
    assert f"Best at 0 dB: fusion={best['fusion']} fusion.lambda_a=0.01 fusion.lambda_v=3 " in output
    assert "edge: widen lambda_v" in output and not (tmp_path / "sweep/.handover").exists()

    run("decode", f"model={model}", *demo.corpus, "split=dev", "noise.snr=0", "out=again", cwd=tmp_path)
    assert read_json(tmp_path / "again/results.json") == best | {"fusion": "best"}
    assert Recognizer.load(model).tuning.conditions[0] == Recognizer.load(demo.model).tuning.conditions[0]
    assert "overwrite=true" in run("decode", *arguments, cwd=tmp_path, fails=True).stderr


def assert_same_points(folder, other, count, names):
    for number, name in product(range(count), names):
        assert (folder / f"{number}/{name}").read_text() == (other / f"{number}/{name}").read_text(), (number, name)
    assert (folder / "results.md").read_text() == (other / "results.md").read_text()
    assert len({(folder / f"{number}/hyp.txt").read_text() for number in range(count)}) > 2


@pytest.mark.parametrize("weights", ["fusion.lambda_a=0.003,0.1", "fusion.word_penalty=-30,0 fusion.snr=estimate"])
def test_weights_searched_together_give_what_each_gives_alone(weights, demo, tmp_path):
    sweep = "-m", f"model={demo.model}", *demo.corpus, "fusion=bayesian", "fusion.lambda_v=0.01,0.3,3", "noise.snr=0,10"
    run("decode", *sweep, *weights.split(), "out=together", cwd=tmp_path)
    run("decode", *sweep, *weights.split(), "hydra/sweeper=basic", "out=alone", cwd=tmp_path)
    assert_same_points(tmp_path / "together", tmp_path / "alone", 12, ["hyp.txt", "hyp.ctm", "results.json"])


def test_shards_in_other_processes_merge_into_what_one_process_gives(demo, tmp_path):
    sweep = "-m", f"model={demo.model}", *demo.corpus, "fusion=bayesian", "fusion.lambda_v=0.001,0.1,10", "noise.snr=0"
    run("decode", *sweep, "format=jsonl", "shards=2", "hydra/launcher=submitit_local", "out=shards", cwd=tmp_path)
    run("decode", *sweep, "format=jsonl", "out=whole", cwd=tmp_path)
    assert_same_points(tmp_path / "shards", tmp_path / "whole", 3, ["hyp.txt", "words.jsonl", "results.json"])
    assert json.loads((tmp_path / "shards/1/words.jsonl").read_text().splitlines()[0])["words"][0]["confidence"] > 0


def test_mouths_that_were_cut_in_shards_are_all_that_decoding_needs(demo, tmp_path):
    shards = "-m", "shards=2", "hydra/launcher=submitit_local"
    run("mouths", *shards, *demo.corpus, "vision.features=pca", "cache=cache", cwd=tmp_path)
    cut = {file: file.stat().st_mtime_ns for file in (tmp_path / "cache").rglob("*.safetensors")}
    run("decode", f"model={demo.model}", *demo.corpus, "split=all", "fusion=video", "cache=cache", cwd=tmp_path)
    assert len(cut) == 120 and cut == {f: f.stat().st_mtime_ns for f in (tmp_path / "cache").rglob("*.safetensors")}


def test_a_bad_file_stops_no_other_shard_of_mouths(demo, tmp_path):
    (tmp_path / "bad.mp4").write_text("not a video")
    rows = (f"{path},one,train" for path in ["bad.mp4", *demo.clips[:5]])
    (tmp_path / "m.csv").write_text("\n".join(["path,text,split", *rows]))
    corpus = "corpus=manifest", "corpus.path=m.csv", "corpus.mouth_only=true"
    assert "bad.mp4" in run("mouths", "-m", "shards=3", *corpus, "cache=cache", cwd=tmp_path, fails=True).stderr
    assert len(list((tmp_path / "cache").rglob("*.safetensors"))) == 5


def test_a_weight_may_follow_a_swept_one(demo, tmp_path):
    weights = "fusion=bayesian", "fusion.lambda_a=0.1,1", "fusion.lambda_v=${fusion.lambda_a}"
    run("decode", "-m", f"model={demo.model}", *demo.corpus, "split=dev", *weights, f"out={tmp_path}")
    assert [result["lambda_v"] for result in read_json(tmp_path / "results.json")["results"]] == [0.1, 1]


def test_other_runs_results_are_left_alone(demo, tmp_path):
    others = [tmp_path / name for name in ("old/0/job.json", "old/0/hyp.txt", "mine/results.json")]
    for file in others:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    clip = [f"model={demo.model}", f"input={demo.clips[0]}"]
    run("decode", "-m", *clip, "fusion=audio,video", "out=.", cwd=tmp_path)
    assert "another kind of run" in run("decode", *clip, "out=mine", cwd=tmp_path, fails=True).stderr
    assert "exists already" in run("train", *demo.corpus, "out=mine", cwd=tmp_path, fails=True).stderr
    assert [file.read_text() for file in others] == ["mine"] * 3


COUNT_SCORING = """
from avsr.cli.decode import main
from avsr.model.system import Model

score = Model.score
Model.score = lambda *arguments, **named: print("scored") or score(*arguments, **named)
main()
"""


def test_a_sweep_scores_each_snr_once(demo, tmp_path):
    command = [sys.executable, "-c", COUNT_SCORING, "-m", f"model={demo.model}", *demo.corpus, *SWEEP]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).splitlines().count("scored") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("input=a.mp4 fusion.lamda_a=1", "Did you mean fusion.lambda_a?"),
        ("input=a.mp4 fusion=bayes", "There is no fusion=bayes."),
        ("input=a.mp4 fusion.lambda_v=-1", "fusion.lambda_v=-1 is not allowed."),
        ("-m CORPUS fusion.lambda_v=1,-1", "fusion.lambda_v=-1 is not allowed."),
        ("CORPUS shards=2", "Add -m"),
        ("-m CORPUS shards=3,2", "shards= is one number"),
        ("input=a.mp4 device=gpu", "Use auto, cpu, cuda"),
        ("input=a.mp4", "a.mp4 does not exist."),
        ("", "either input="),
        ("-m CORPUS split=dev fusion=auto noise.snr=0 save_best=true", "no weights of its own for fusion=auto"),
        ("a.mp4", "as in input=clip.mp4"),
        ("input=", "input= is empty."),
        ("-m CORPUS fusion=audio,video save_best=no", "save_best=no is not allowed. Write true or false."),
        ("input=a.mp4 noise.file=n.wav", "needs noise.snr="),
        ("CORPUS corpus.seed=0 corpus.test_speakers=[m1]", "The model was trained on"),
        ("-m CORPUS fusion=audio noise.snr=0 save_best=true", "needs a sweep on dev"),
    ],
)
def test_a_wrong_option_gets_one_line(arguments, message, demo, tmp_path):
    words = [word for argument in arguments.split() for word in (demo.corpus if argument == "CORPUS" else [argument])]
    errors = run("decode", f"model={demo.model}", *words, cwd=tmp_path, fails=True).stderr
    assert message in errors and len(errors.splitlines()) == 1


def test_a_bad_file_counts_as_deletions_and_an_empty_reference_as_no_words(demo, tmp_path):
    (tmp_path / "bad.mp4").write_bytes(demo.clips[2].read_bytes()[:20000])
    write_wav(tmp_path / "quiet.wav", np.zeros(16000))
    first, second = list(demo.texts.values())[:2]
    rows = [f"{demo.clips[0]},{first}", f"{demo.clips[1]},", "bad.mp4,one two", "quiet.wav,"]
    (tmp_path / "m.csv").write_text("\n".join(["split,path,text", *(f"test,{row}" for row in rows)]))
    corpus = "corpus=manifest", "corpus.path=m.csv", "mouth_only=true"
    assert "bad.mp4" in run("decode", f"model={demo.model}", *corpus, "out=out", cwd=tmp_path, fails=True).stderr
    result = read_json(tmp_path / "out/results.json")
    counts = [result[name] for name in ("words", "substitutions", "deletions", "insertions", "sentence_errors")]
    assert (counts, result["failed"]) == ([len(first.split()) + 2, 0, 2, len(second.split()), 2], ["bad"])


@pytest.mark.parametrize("name", ["my runs, [é] (1) {x} a=b", 'l\'été "1" $HOME *?', "1e3"])
def test_any_path_may_be_typed(name, demo, tmp_path):
    shutil.copytree(demo.model, tmp_path / name / "model")
    shutil.copy(demo.clips[0], tmp_path / name / "a.mp4")
    (tmp_path / name / "m.csv").write_text("path,text,split\na.mp4,one,test\n")
    paths = [f"model={name}/model", f"corpus.path={name}/m.csv", f"cache={name}", "corpus=manifest", "mouth_only=true"]
    run("decode", *paths, f"out={name}", cwd=tmp_path)
    run("decode", "-m", *paths, "fusion=audio,bayesian", f"out={name}/sweep", cwd=tmp_path)
    for file in ("hyp.txt", "sweep/1/hyp.txt"):
        assert (tmp_path / name / file).read_text() == f"a {demo.texts[demo.clips[0]]}\n"
