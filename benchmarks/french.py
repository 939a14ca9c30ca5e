"""The paper's system on synthetic French with a trigram, then on real French clips and with 60,000 words."""

import argparse
import random
from pathlib import Path

from avsr.corpus import load_corpus
from avsr.files import read_text, write_whole
from avsr.language.lexicon import read_lexicon
from avsr.language.text import split_words
from avsr.media import SAMPLE_RATE
from avsr.report import training_summary
from avsr.settings import CorpusSettings
from benchmarks.commands import decoded, run, trained
from benchmarks.data import DATA, NOISES
from benchmarks.kaldi import read_sounds

TEXT, LEXICON = DATA / "french/assemblee_nationale.txt.gz", DATA / "french/lexicon_ipa.tsv"
UTTERANCES = 1500
SNRS = "[clean,26,18.9,13.8,9.55]"
LARGEST_WORDS, LARGEST_SIZE = 60_000, 1_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    corpus = load_corpus(CorpusSettings(layout="synthetic", path=out, utterances=UTTERANCES, text=TEXT), None, "fr")
    spoken = {utterance.words for utterance in corpus.utterances}
    sentences = [words for line in read_text(TEXT).splitlines() if (words := split_words(line, "fr")) not in spoken]
    write_whole(out / "text.txt", "".join(f"{' '.join(words)}\n" for words in sentences))
    minutes = sum(map(len, read_sounds(corpus.part("train")))) / SAMPLE_RATE / 60
    print(f"{minutes:.0f} minutes of synthetic speech to train on. The trigram saw none of the corpus's sentences.")

    synthetic = "corpus=synthetic", f"corpus.path={out}", f"corpus.utterances={UTTERANCES}", f"corpus.text={TEXT}"
    system = "experiment=tbm_paper", "language=fr", f"lm={out}/text.txt", "tuning.utterances=75", f"noise.snrs={SNRS}"
    print(training_summary(trained(out / "paper", *synthetic, *system, *NOISES)), end="\n\n")

    real = f"model={out}/paper/model", "corpus=manifest", f"corpus.path={DATA}/french/utterances.tsv", "fusion=audio"
    result = decoded(out / "real", *real)
    print(f"Real French, audio alone: WER {result.wer:.1f} on {result.words} words.")

    _write_larger_text(out / "larger.txt", sentences)
    larger = f"lm={out}/larger.txt", f"ngram.size={LARGEST_SIZE}", f"lexicon={LEXICON}", f"cache={out}/cache"
    for work in ("building the graph and decoding", "decoding again"):
        print(f"{LARGEST_WORDS:,} words, {work}: {run('decode', *real, *larger, f'out={out}/larger')}.")


def _write_larger_text(file: Path, sentences: list[tuple[str, ...]]) -> None:
    """The text has too few words, so others from the lexicon each take a word's place in a copy of a sentence."""
    chance, known = random.Random(0), {word for words in sentences for word in words}
    lines = [" ".join(words) for words in sentences]
    for word in chance.sample(sorted(read_lexicon(LEXICON, "fr").keys() - known), LARGEST_WORDS - len(known)):
        words = list(chance.choice(sentences)) or [""]
        words[chance.randrange(len(words))] = word
        lines.append(" ".join(words))
    write_whole(file, "\n".join(lines))


if __name__ == "__main__":
    main()
