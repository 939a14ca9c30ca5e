import json
import re

import pytest
from helpers import ROOT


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
