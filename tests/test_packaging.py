"""An installed avsr, in a new environment and an empty folder. `make packaging` takes every package from the index."""

import os
import shutil
import subprocess
import sys
import venv
from importlib.metadata import distribution

import pytest
from helpers import ROOT, TINY
from packaging.requirements import Requirement


def call(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    process = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def needed_by(name, extras, found):
    """Every installed package that it declares, directly or not."""
    for need in map(Requirement, distribution(name).requires or ()):
        wanted = not need.marker or any(need.marker.evaluate({"extra": extra}) for extra in ("", *extras))
        if wanted and (key := (need.name, *need.extras)) not in found:
            found.add(key)
            needed_by(need.name, need.extras, found)
    return found


def link_dependencies(site):
    """Quicker than installing them, and one that is imported but not declared is still missed."""
    for name, *_ in needed_by("avsr", (), set()):
        package = distribution(name)
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(package.locate_file(top))


def wheel(folder):
    source = shutil.copytree(ROOT / "avsr", folder / "source/avsr", ignore=shutil.ignore_patterns("__pycache__")).parent
    shutil.copytree(ROOT / "hydra_plugins", source / "hydra_plugins")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    call(sys.executable, "-c", "from setuptools.build_meta import build_wheel; build_wheel('..')", cwd=source)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_trains_and_decodes(source, request, tmp_path):
    from_index = request.config.getoption("--from-index")
    if source == "git" and not from_index:
        pytest.skip("installing from git takes minutes: run `make packaging`")
    venv.create(tmp_path / "env", symlinks=True)
    target = wheel(tmp_path) if source == "wheel" else f"git+{ROOT.as_uri()}"
    pip = sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python"
    call(*pip, "install", target, *(() if from_index else ("--no-deps", "--no-index")), cwd=tmp_path)
    if not from_index:
        link_dependencies(next(tmp_path.glob("env/lib/*/site-packages")))

    (empty := tmp_path / "empty").mkdir()
    avsr, corpus = tmp_path / "env/bin/avsr", ("corpus=synthetic", "corpus.utterances=24", "corpus.path=digits")
    call(avsr, "train", *corpus, *TINY, "trainer.max_epochs=1", "out=run", cwd=empty)
    clip = next(empty.rglob("*.mp4"))
    words = call(avsr, "decode", "model=run/model", f"input={clip}", "mouth_only=false", cwd=empty).split()
    sweep = "-m", "model=run/model", f"input={clip}", "fusion.word_penalty=0,1", "mouth_only=false", "out=sweep"
    call(avsr, "decode", *sweep, cwd=empty)
    assert (empty / "sweep/0/hyp.txt").read_text().startswith(clip.stem) and (empty / "sweep/1/hyp.txt").exists()
    assert words and set(words) <= set(next(empty.rglob("utterances.tsv")).read_text().split())
