"""A model's language and graph as files, and new ones for a model that is already trained."""

import hashlib
import json
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch
from safetensors import SafetensorError

from avsr.arcs import Arcs
from avsr.errors import AvsrError
from avsr.files import MAX_LANGUAGE_MODEL_BYTES, cache_folder, read_text, write_whole
from avsr.hmm.transitions import Transitions
from avsr.hmm.tree import Tree
from avsr.language.grammar import Grammar
from avsr.language.lexicon import read_lexicon
from avsr.model.decoder import Decoder
from avsr.model.language import Language
from avsr.search import Graph
from avsr.settings import NGramSettings
lazy from avsr.language.sources import read_grammar

FIELDS = ("code", "phonemes", "unheard", "lexicon", "guessed", "whole_words")
DAMAGE = (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError)  # what loading spoiled files raises


def save_decoder(folder: Path, decoder: Decoder) -> None:
    language, grammar = decoder.language, decoder.language.grammar
    write_whole(folder / "graph.safetensors", safetensors.torch.save(decoder.graph.arrays))
    write_whole(
        folder / "grammar.safetensors", safetensors.numpy.save(grammar.steps._asdict() | {"final": grammar.final})
    )
    about = {name: getattr(language, name) for name in FIELDS} | {"words": grammar.words}
    write_whole(folder / "language.json", json.dumps(about, ensure_ascii=False))  # last, so that it marks a whole set


def load_decoder(folder: Path, tree: Tree, transitions: Transitions) -> Decoder:
    about = json.loads(read_text(folder / "language.json"))
    lexicon = {word: list(map(tuple, ways)) for word, ways in about["lexicon"].items()}
    if "grammar" in about:  # formats 1 and 2 hold no graph
        code: Any = "other" if any(map(str.isdigit, "".join(lexicon))) else "en"  # they did not spell numbers out
        language = Language(code, tuple(about["phonemes"]), (), lexicon, (), _listed_grammar(**about["grammar"]))
        return Decoder(language, tree, transitions)
    arrays = safetensors.numpy.load_file(folder / "grammar.safetensors")
    final = arrays.pop("final")
    lists = {name: tuple(about[name]) for name in ("phonemes", "unheard", "guessed")}
    grammar = Grammar(tuple(about["words"]), Arcs(**arrays), final)
    graph = Graph(**safetensors.torch.load_file(folder / "graph.safetensors"))
    graph.check(len(grammar.words))
    whole_words = about.get("whole_words", False)  # from format 4
    language = Language(about["code"], lexicon=lexicon, grammar=grammar, whole_words=whole_words, **lists)
    return Decoder(language, tree, transitions, graph)


def _listed_grammar(steps: list[list[Any]], finals: dict[str, float]) -> Grammar:
    words = sorted({word for _, _, word, _ in steps})
    number = {word: place for place, word in enumerate(words)}
    arcs = Arcs.of([(source, target, weight, number[word]) for source, target, word, weight in steps])
    final = np.full(max(arcs.source.max(), arcs.target.max(), *map(int, finals)) + 1, -np.inf, np.float32)
    final[list(map(int, finals))] = list(finals.values())
    return Grammar(tuple(words), arcs, final)


def revised_language(language: Language, lexicon: Path | None, lm: Path | None, ngram: NGramSettings) -> Language:
    given = read_lexicon(lexicon, language.code) if lexicon else {}
    if (
        given
        and not language.whole_words
        and not any(set(way) <= set(language.phonemes) for ways in given.values() for way in ways)
    ):
        raise AvsrError(f"{lexicon} is not in the model's phonemes, which are: {' '.join(language.phonemes[1:])}.")
    grammar = read_grammar(lm, language.code, ngram) if lm else language.grammar
    return replace(language, grammar=grammar).knowing(grammar.vocabulary | given.keys(), given)


def revised_decoder(
    decoder: Decoder, lexicon: Path | None, lm: Path | None, ngram: NGramSettings, cache: Path | None
) -> Decoder:
    """With another lexicon or language model. The result is cached by the content of all that goes into it."""
    language, digest = decoder.language, hashlib.sha256()
    texts = [version("avsr"), ngram.model_dump_json(), decoder.tree.model_dump_json(), lm.suffixes if lm else None]
    texts += [read_text(path, MAX_LANGUAGE_MODEL_BYTES) if path else None for path in (lexicon, lm)]
    digest.update(json.dumps([*texts, language.grammar.words, *(getattr(language, name) for name in FIELDS)]).encode())
    for array in (*language.grammar.steps, language.grammar.final, decoder.transitions.stay.cpu().numpy()):
        digest.update(array.tobytes())
    folder = cache_folder(cache) / "graphs" / digest.hexdigest()[:32]
    try:
        revised = load_decoder(folder, decoder.tree, decoder.transitions)
        revised.language.report(folder)
    except (AvsrError, *DAMAGE):  # not there yet, or not whole
        revised = Decoder(revised_language(language, lexicon, lm, ngram), decoder.tree, decoder.transitions)
        revised.language.report(folder)
        save_decoder(folder, revised)
    revised.balances = revised.language.grammar.weighted and not language.grammar.weighted
    return revised
