import re

import nbformat
import pytest
from helpers import ROOT
from nbclient import NotebookClient


@pytest.mark.parametrize("notebook", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_runs_and_gives_the_outputs_that_it_shows(notebook, tmp_path):
    """What is trained differs from machine to machine, so there only the kinds of output are compared."""

    def outputs(book):
        part = "text" if notebook.stem == "evidence" else "output_type"
        return [
            [output[part] for output in cell.get("outputs", ()) if output.get("name") != "stderr"]
            for cell in book.cells
        ]

    book = nbformat.read(notebook, 4)
    shown = outputs(book)
    client = NotebookClient(book, coalesce_streams=True, resources={"metadata": {"path": tmp_path}})
    assert outputs(client.execute()) == shown


def test_the_manuals_evidence_example_reaches_the_heads_with_its_gradients():
    (example,) = re.findall(r"```python\n(import torch.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert all(parameter.grad.any() for part in ("reader", "fusion") for parameter in names[part].parameters())
