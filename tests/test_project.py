import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import ROOT


def test_the_wheel_holds_the_configs_and_runs_on_its_own(tmp_path):
    source = shutil.copytree(ROOT / "avsr", tmp_path / "source/avsr").parent
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    zipfile.ZipFile(*tmp_path.glob("*.whl")).extractall(tmp_path / "site")

    program = "import avsr.cli; print(avsr.cli.__file__); avsr.cli.main()"
    command = [sys.executable, "-c", program, "train", "corpus=synthetic", "experiment=tbm_paper", "--cfg", "job"]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": "site"}, text=True)
    assert output.startswith(str(tmp_path / "site")) and "untrained: plausible" in output


@pytest.mark.parametrize("notebook", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_prints_what_it_shows(notebook, capsys):
    names = {}
    for cell in json.loads(notebook.read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
            assert capsys.readouterr().out == "".join(line for output in cell["outputs"] for line in output["text"])


def test_the_manuals_evidence_example_reaches_the_heads_with_its_gradients():
    (example,) = re.findall(r"```python\n(import torch.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert all(parameter.grad.any() for part in ("reader", "fusion") for parameter in names[part].parameters())
