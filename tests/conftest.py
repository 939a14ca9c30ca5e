import os
import pickle
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from helpers import run, train_on_half_of_grid

from avsr.training.shelf import Shelf

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # before any kernel is defined


def pytest_addoption(parser):
    parser.addoption("--from-index", action="store_true", help="install every package anew in the packaging tests")


def pytest_collection_modifyitems(items):
    """The longest file starts first, so that the workers end together, and those that need its model start last."""
    items.sort(
        key=lambda item: {"test_grid.py": -1, "test_forms.py": 1, "test_recorder_page.py": 1}.get(item.path.name, 0)
    )


def shared_folder(tmp_path_factory):
    """The same for all of pytest's workers."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(shared_folder(tmp_path_factory) / "cache"))
        yield


@pytest.fixture(scope="session")
def data():
    if "AVSR_DATA" not in os.environ:
        pytest.skip("AVSR_DATA is not set, so there are no real recordings")
    return Path(os.environ["AVSR_DATA"])


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return torch.device(request.param)


@pytest.fixture
def shelf(tmp_path):
    with Shelf.within(tmp_path) as shelf:
        yield shelf


class Demo:
    """A small training run on the synthetic corpus."""

    def __init__(self, folder, snrs, *options):
        self.out, self.model = folder / "run", folder / "run/model"
        self.corpus = ["corpus=synthetic", "corpus.utterances=120", f"corpus.path={folder}"]
        self.process = run(
            "train", *self.corpus, *options, f"noise.snrs={snrs}", "heads.landmarks=128", f"out={self.out}"
        )
        (self.manifest,) = folder.glob("synthetic*/utterances.tsv")
        rows = [line.split("\t") for line in self.manifest.read_text().splitlines()[1:]]
        self.texts = {self.manifest.parent / path: text for path, _, text in rows}
        self.clips = list(self.texts)


def trained_once(tmp_path_factory, name, train):
    """By whichever of pytest's workers asks first."""
    folder = shared_folder(tmp_path_factory) / name
    with FileLock(folder.with_suffix(".lock")):
        if not (saved := folder.with_suffix(".pickle")).exists():
            saved.write_bytes(pickle.dumps(train(folder)))
        return pickle.loads(saved.read_bytes())


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """With nothing learned by gradient descent."""
    options = "experiment=tbm_paper", "evidence.votes=soft", "vision.variance=0.99"
    return trained_once(tmp_path_factory, "demo", lambda folder: Demo(folder, "[clean,10,0]", *options))


@pytest.fixture(scope="session")
def learned(tmp_path_factory):
    """The default system."""
    options = "trainer.max_epochs=16", "learning.fusion_epochs=6"
    return trained_once(tmp_path_factory, "learned", lambda folder: Demo(folder, "[clean,-4]", *options))


@pytest.fixture(scope="session")
def grid_run(data, tmp_path_factory):
    """The folder of a short run of the default system on real video."""
    options = "trainer.max_epochs=12", "learning.fusion_epochs=2"
    return trained_once(tmp_path_factory, "grid", lambda folder: train_on_half_of_grid(data, folder, *options))
