"""Training that is killed, runs out of disk, or shares its cache."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import TINY, run, run_script

from avsr import Recognizer

# It fails halfway through writing the first file whose path fits a pattern.
FAULTY = """
import errno, os, pathlib, re, signal, sys
from avsr.cli.train import main

fault, place = sys.argv.pop(1), sys.argv.pop(1)
write = pathlib.Path.write_bytes

def write_half(path, content):
    if not re.search(place, str(path)):
        return write(path, content)
    write(path, content[: len(content) // 2])
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

pathlib.Path.write_bytes = write_half
main()
"""


@pytest.fixture(scope="module")
def options(demo, tmp_path_factory):
    rows = [f"{clip}\t{text}" for clip, text in list(demo.texts.items())[:24]]
    (manifest := tmp_path_factory.mktemp("corpus") / "m.tsv").write_text("\n".join(["path\ttext", *rows]))
    epochs = "trainer.max_epochs=2", "learning.fusion_epochs=1"
    return ["corpus=manifest", f"corpus.path={manifest}", "corpus.mouth_only=true", *TINY, *epochs]


def failing(fault, place, *options, cwd):
    (cwd / "faulty.py").write_text(FAULTY)
    return run_script("faulty.py", fault, place, *options, cwd=cwd)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_same_command_resumes_after_every_fault_and_ends_as_an_unbroken_run(options, tmp_path):
    options = [*options, "cache=cache"]
    for fault, place in [
        ("kill", "mouths"),
        ("full", "fusion/.last"),
        ("kill", "tensors.safe"),
        ("kill", "results.md"),
    ]:
        process = failing(fault, place, *options, cwd=tmp_path)
        assert process.returncode == (-signal.SIGKILL if fault == "kill" else 1), process.stderr
        assert fault == "kill" or ("No space left on device" in process.stderr and "Traceback" not in process.stderr)
        assert len(list(tmp_path.glob("runs/*/model"))) == (place == "results.md")
    (out,) = (tmp_path / "runs").iterdir()
    trained_at = (out / "checkpoints/encoders/last.ckpt").stat().st_mtime_ns
    assert "Resuming" in run("train", *options, cwd=tmp_path).stderr
    assert (out / "checkpoints/encoders/last.ckpt").stat().st_mtime_ns == trained_at

    run("train", *options, "out=whole", cwd=tmp_path)
    assert contents(out / "model") == contents(tmp_path / "whole/model")
    assert {file.name for file in out.iterdir()} == {file.name for file in (tmp_path / "whole").iterdir()}

    assert failing("kill", "tensors.safe", *options, "out=whole", "overwrite=true", "seed=1", cwd=tmp_path).returncode
    assert contents(out / "model") == contents(tmp_path / "whole/model")


def test_checkpoints_of_other_data_are_not_resumed(demo, tmp_path):
    clips = [shutil.copy(clip, tmp_path) for clip in demo.clips[:12]]
    rows = [f"{clip}\ttrain\t{text}" for clip, text in zip(clips, demo.texts.values(), strict=False)]
    (tmp_path / "m.tsv").write_text("\n".join(["path\tsplit\ttext", *rows]))
    options = "corpus=manifest", "corpus.path=m.tsv", "corpus.mouth_only=true", *TINY, "trainer.max_epochs=1", "out=a"
    assert failing("kill", "fusion/.last", *options, cwd=tmp_path).returncode == -signal.SIGKILL
    shutil.copy(demo.clips[20], clips[0])
    assert "has changed since" in run("train", *options, "resume=true", cwd=tmp_path, fails=True).stderr
    assert "starts again" in failing("kill", "encoders/.last", *options, cwd=tmp_path).stderr
    assert not list(tmp_path.rglob("last.ckpt"))


def test_runs_may_share_a_cache_or_do_without_one(demo, tmp_path):
    (tmp_path / "in").mkdir()
    for clip in demo.clips[:20]:
        shutil.copy(clip, tmp_path / "in")
    (tmp_path / "blocked").touch()
    command = "decode", f"model={demo.model}", "input=in", "fusion=video"
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda cache: run(*command, f"cache={cache}", cwd=tmp_path), ("one", "one", "blocked")))
    alone = Recognizer.load(demo.model).transcribe(demo.clips[:20], "video")
    assert {process.stdout for process in runs} == {"".join(f"{t.id} {t.text}\n" for t in alone)}
    assert [file.suffix for file in (tmp_path / "one").rglob("*") if file.is_file()] == [".safetensors"] * 20
    assert "cannot be cached in blocked" in runs[2].stderr
