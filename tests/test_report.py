import json
import re
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from helpers import run

from avsr.corpus import Utterance
from avsr.report import Result
from avsr.report.page import write_page
from avsr.scoring import evaluate


def read_page(folder):
    page = BeautifulSoup((folder / "report.html").read_text(), "html.parser")
    assert not page.select("script, link, [href]") and all(
        tag["src"].startswith("data:") for tag in page.select("[src]")
    )
    return page


def cells(table):
    return [[cell.get_text().strip() for cell in row.select("th, td")] for row in table.select("tr")]


def test_a_training_runs_page_shows_its_results(demo):
    page, results = read_page(demo.out), json.loads((demo.out / "results.json").read_text())["results"]
    header, *rows = cells(page.select_one("#wer"))
    shown = {(row[0], snr): cell for row in rows for snr, cell in zip(header[1:], row[1:], strict=True)}
    assert shown == {
        (r["fusion"], r["snr"] if r["snr"] == "clean" else f"{r['snr']:g} dB"): "{:.1f} {:.1f}–{:.1f}".format(
            r["wer"], *r["wer_interval"]
        )
        for r in results
    }
    printed = [re.findall(r"[^| ]+", line) for line in demo.process.stdout.split("Gain in dB")[1].splitlines()[4:]]
    assert cells(page.select_one("#gain"))[1:] == printed
    assert cells(page.select_one(".heat"))[0][1:] == ["0.03", "0.1", "0.3", "1", "3", "10", "30", "100"]
    assert [row[0] for row in cells(page.select_one(".speakers"))[1:]] == ["f2", "f4", "m1", "m3"]
    assert page.img and page.select(".aligned .wrong") and "synthetic" in page.get_text()


def test_a_sweeps_heat_map_holds_each_jobs_wer_and_an_evaluation_has_a_page_too(demo, tmp_path):
    options = f"model={demo.model}", *demo.corpus, "split=dev", "fusion=bayesian", "noise.snr=0"
    run("decode", "-m", *options, "fusion.lambda_a=0.1,0.01", "fusion.lambda_v=0.01,1,10", "out=sweep", cwd=tmp_path)
    wer = [f"{json.loads((tmp_path / f'sweep/{job}/results.json').read_text())['wer']:.1f}" for job in range(6)]
    page = read_page(tmp_path / "sweep")
    assert cells(page.select_one(".heat")) == [["λa ╲ λv", "0.01", "1", "10"], ["0.01", *wer[3:]], ["0.1", *wer[:3]]]
    assert page.select_one(".best").text == min(wer, key=float) and len(set(wer)) > 2

    run("decode", *options, "fusion.lambda_a=0.1", "fusion.lambda_v=0.01", "out=one", cwd=tmp_path)
    assert cells(read_page(tmp_path / "one").select_one("#wer"))[1][1].startswith(f"{wer[0]} ")


@pytest.fixture
def scored():
    rows = [
        ("<script>", "x y z", "x <i> z"),
        ("b", "x y", "x y"),
        ("c", "w y x z", "<i> x z q"),
        ("long", "a " * 99 + "b", "a " * 99),
    ]
    utterances = [Utterance(name, Path(), tuple(said.split()), "<u>") for name, said, _ in rows]
    return evaluate(utterances, [decoded.split() for *_, decoded in rows])


def test_confusions_and_the_worst_utterances_worked_by_hand(scored):
    assert [(utterance.id, utterance.errors) for utterance in scored.worst] == [("c", 3), ("<script>", 1), ("long", 1)]
    assert scored.worst[1].pairs == (("x", "x"), ("y", "<i>"), ("z", "z"))
    assert scored.worst[2].excerpt and scored.worst[2].pairs[-2:] == (("a", "a"), ("b", ""))
    assert {("", "q", 1), ("b", "", 1)} < set(scored.confusions) and sum(times for *_, times in scored.confusions) == 5


def test_users_text_stays_text(scored, tmp_path):
    weights = dict.fromkeys(["lambda_a", "lambda_v", "lm_weight", "word_penalty"])
    about = {"fusion": "audio", "snr": 0, "noise": "<s>.wav", "split": "test", "synthetic": False, "partial": ()}
    write_page(tmp_path, "</title><b>", [Result(**dict(scored), **weights, **about, failed=("<em>",))])
    page = read_page(tmp_path)
    assert not page.select("b, u, s, em")
    assert all(text in page.get_text() for text in ("</title><b>", "<script>", "<i>", "<u>", "<s>.wav", "<em>"))
