"""A model of one ARCTIC speaker, tested on the other before and after adapting on three minutes."""

import argparse
from itertools import accumulate
from pathlib import Path

from avsr.corpus.manifest import read_manifest
from avsr.media import SAMPLE_RATE
from avsr.report import table
from benchmarks.commands import decoded, listed, trained
from benchmarks.data import DATA, ENGLISH_BIGRAM, ENGLISH_LEXICON, NOISES
from benchmarks.kaldi import read_sounds

SECONDS = 180


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("first", choices=["bdl", "slt"], help="the speaker to train on")
    parser.add_argument("options", nargs="*", help="for training the first model")
    arguments = parser.parse_args()
    out, corpus = arguments.out, read_manifest(DATA / "arctic/utterances.tsv")
    common = *NOISES, "noise.snrs=[clean]"
    first = listed(out / "first.tsv", (u for u in corpus.utterances if u.speaker == arguments.first))
    words = f"lexicon={ENGLISH_LEXICON}", f"lm={ENGLISH_BIGRAM}"
    own = trained(out / "first", *first, *words, *common, *arguments.options)[0]

    # The three minutes hold the adapted model's dev split too.
    train, test = ([u for u in corpus.part(split) if u.speaker != arguments.first] for split in ("train", "test"))
    ends = accumulate(len(samples) / SAMPLE_RATE for samples in read_sounds(train[:SECONDS]))
    other = listed(out / "other.tsv", [*train[: sum(end <= SECONDS for end in ends)], *test])
    before = decoded(out / "before", f"model={out}/first/model", *other)
    after = trained(out / "adapted", f"init={out}/first/model", *other, *common)[0]
    rows = {"on its own speaker": own, "on the other": before, "on the other, adapted": after}
    print(
        table([f"a model of {arguments.first}", "WER"], [[name, f"{result.wer:.1f}"] for name, result in rows.items()])
    )


if __name__ == "__main__":
    main()
