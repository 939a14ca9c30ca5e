"""Where the real recordings are."""

import os
from pathlib import Path

DATA = Path(os.environ["AVSR_DATA"])
TEST_NOISE, TRAIN_NOISE = (DATA / f"noise/babble_{name}.flac" for name in ("test", "train"))
NOISES = f"noise.file={TEST_NOISE}", f"noise.train_file={TRAIN_NOISE}"
ENGLISH_LEXICON, ENGLISH_BIGRAM = DATA / "english/lexicon.dict", DATA / "english/bigram_20k.arpa.gz"
