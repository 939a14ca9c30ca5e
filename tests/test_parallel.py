import os

import pytest
import torch

from avsr import Recognizer
from avsr.parallel import WORTH_FORKING, on_all_cores, one_ahead
from avsr.vision.mouths import Mouths


@pytest.fixture
def two_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("count", [0, 40, WORTH_FORKING + 7])
def test_work_comes_back_whole_and_in_order_from_threads_or_processes(count, two_cores):
    def work(number):
        return os.getpid(), Mouths(torch.full((1, 2, 2), number).byte(), torch.zeros(1).double(), torch.ones(1))

    outcomes = list(on_all_cores(lambda share: list(map(work, share)), range(count), "", pauses=True))
    assert [mouths.images.unique().item() for _, mouths in outcomes] == list(range(count))
    assert any(process != os.getpid() for process, _ in outcomes) == (count >= WORTH_FORKING)
    assert torch.get_num_threads() == 2


def test_files_that_are_decoded_in_processes_get_the_words_of_one(learned, two_cores, tmp_path):
    recognizer, files = Recognizer.load(learned.model, "cpu"), [*learned.clips[:WORTH_FORKING], tmp_path / "absent.mp4"]
    forked = recognizer.transcribe(files, keep_going=True)
    torch.set_num_threads(1)
    alone = recognizer.transcribe(files, keep_going=True)
    assert [(t.id, t.words, t.error) for t in forked] == [(t.id, t.words, t.error) for t in alone]
    assert forked[0].text == learned.texts[files[0]] and "absent.mp4" in forked[-1].error


def test_an_error_in_a_worker_or_ahead_reaches_the_caller(two_cores):
    with pytest.raises(ZeroDivisionError):
        list(
            one_ahead(on_all_cores(lambda share: [1 / (n - 50) for n in share], range(WORTH_FORKING), "", pauses=False))
        )
