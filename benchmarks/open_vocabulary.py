"""GRID's test split against the 20,000-word bigram, whose probabilities for GRID's words stay as they are."""

import argparse
import tempfile
from pathlib import Path

from avsr import Fusion, Recognizer
from avsr.corpus.grid import read_grid
from avsr.language.lexicon import format_lexicon, read_lexicon
from avsr.report import snr_label, table
from avsr.settings import CLEAN, Mode, TuningSettings
from benchmarks.data import DATA, ENGLISH_BIGRAM, ENGLISH_LEXICON
from benchmarks.reliability import babble_for, best_point, edits, error_rate, read, score

MODES: tuple[Mode, ...] = ("audio", "video", "auto")
WEIGHTS = TuningSettings(
    lambda_a=(0.1,),
    lambda_v=(1,),
    lm_weight=(0.25, 0.35, 0.5, 0.7, 1, 1.4),
    word_penalty=(-4, -2, 0, 2, 4),
    utterances=1,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the default system, trained on GRID")
    lexicon = read_lexicon(ENGLISH_LEXICON)
    for word, ways in read_lexicon(DATA / "grid/lexicon.dict").items():
        lexicon[word] = lexicon.get(word, []) + ways
    with tempfile.TemporaryDirectory() as work:
        Path(work, "merged.dict").write_text(format_lexicon(lexicon))
        recognizer = Recognizer.load(parser.parse_args().model, lexicon=Path(work, "merged.dict"), lm=ENGLISH_BIGRAM)
    language = recognizer.model.decoder.language
    print(f"{len(language.grammar.vocabulary & language.lexicon.keys()):,} words can be said in the model's phonemes.")

    corpus, rows = read_grid(DATA / "grid"), []
    clean = {split: read(recognizer, corpus.part(split)) for split in ("dev", "test")}
    babbles = {split: babble_for(split) for split in clean}
    for snr in (CLEAN, 9.55):
        dev, test = ([r.with_noise(babbles[split], snr) for r in clean[split]] for split in clean)
        dev_scores, scores, words = score(recognizer, dev), score(recognizer, test), [r.utterance.words for r in dev]
        tuned = [Fusion(**dict(best_point(recognizer, dev_scores, words, mode, WEIGHTS))) for mode in MODES]
        for weights, fusions in (("the model's", [Fusion(mode=mode) for mode in MODES]), ("tuned on dev", tuned)):
            rates = (error_rate(edits(recognizer, test, scores, fusion)) for fusion in fusions)
            rows.append([snr_label(snr), weights, *(f"{rate:.1f}" for rate in rates)])
    print(table(["condition", "weights", *MODES], rows, labels=2))


if __name__ == "__main__":
    main()
