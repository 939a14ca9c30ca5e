"""From a command line, through Hydra, to checked settings."""

import difflib
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from avsr.cli.console import plain_errors, show_notes
from avsr.errors import AvsrError
from avsr.settings import Record

CONFIGS = Path(__file__).parents[1] / "configs"
PATHS = {
    "bootstrap",
    "cache",
    "corpus.path",
    "corpus.text",
    "init",
    "input",
    "lexicon",
    "lm",
    "model",
    "noise.file",
    "noise.train_file",
    "out",
    "video",
}
FLAGS_WITH_VALUES = {"-c", "--cfg", "-p", "--package", "-i", "--info", "-sc", "--shell-completion"}

OmegaConf.register_new_resolver("either", lambda chosen, default: chosen or default, replace=True)


def launch[Settings: Record](program: str, schema: type[Settings], job: Callable[[Settings], Any]) -> None:
    """Run `job` under Hydra: once, or for each point of a multirun."""

    @hydra.main(str(CONFIGS), program, version_base="1.3")
    def task(config: DictConfig) -> Any:
        show_notes()
        with plain_errors():
            return job(parse_settings(config, schema))

    sweeping = bool({"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(sys.argv))
    # Hydra's argparse wants the overrides in one run.
    flags = [argument for argument in sys.argv[1:] if argument in ("-m", "--multirun")]
    sys.argv[1:] = flags + [_quote_path(argument, sweeping) for argument in sys.argv[1:] if argument not in flags]
    show_notes()
    with plain_errors():
        if not any(
            argument.startswith(("--config-", "-cd", "-cn", "-cp", "hydra.searchpath")) for argument in sys.argv
        ):
            _refuse_unknown_options(program, sys.argv[1:])
    sys.argv[1:] = [re.sub(r"^\+?(?=trainer\.)", "++", argument) for argument in sys.argv[1:]]  # Lightning checks these
    task()


def sweep_job_folder() -> Path | None:
    """This job's own folder, in a multirun."""
    runtime = HydraConfig.get()
    return Path(runtime.runtime.output_dir) if runtime.mode == RunMode.MULTIRUN else None


def parse_settings[Settings: Record](config: DictConfig, schema: type[Settings]) -> Settings:
    try:
        if missing := sorted(OmegaConf.missing_keys(config)):
            raise AvsrError(f"{missing[0]}= is required. Add it to the command.")
        return checked(schema, OmegaConf.to_container(config, resolve=True))
    except OmegaConfBaseException as error:
        raise AvsrError(f"{error.full_key}= cannot be resolved: {str(error).splitlines()[0]}.") from None


def checked[Settings: Record](schema: type[Settings], options: Any, *group: str) -> Settings:
    try:
        return schema.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(part for part in (*group, *problem["loc"]) if isinstance(part, str) and part.isidentifier())
        if problem["type"] == "missing":
            raise AvsrError(f"{name}= is required. Choose from {', '.join(_choices(name))}.") from None
        remedy = f"Write a list: [{problem['input']}]" if problem["type"] == "tuple_type" else problem["msg"]
        raise AvsrError(f"{name}={problem['input']} is not allowed. {remedy}.") from None


def _quote_path(argument: str, sweeping: bool) -> str:
    """Hydra's parser refuses accents and brackets, and reads 2024_01 as a number."""
    key, _, value = argument.partition("=")
    if key == "text":  # all of it is what was said, whatever it would mean to Hydra
        return f"text={QuotedString(value.replace('${', '$ {'), Quote.single).with_quotes()}"
    if key.lstrip("+") not in PATHS or value in ("", "null", "true", "false") or re.fullmatch(r"""(['"]).*\1""", value):
        return argument
    if "${" in value and not Path(value).exists():
        return argument
    values = value.split(",") if sweeping and key != "out" and not Path(value).exists() else [value]
    paths = (os.path.expanduser(path).replace("${", r"\${") for path in values)  # noqa: PTH111, since ~x may be a file
    return f"{key}=" + ",".join(QuotedString(path, Quote.single).with_quotes() for path in paths)


def _refuse_unknown_options(program: str, arguments: Sequence[str]) -> None:
    """Hydra's own advice for a misspelt key is to append it with +, which helps nobody."""
    for before, argument in pairwise(["", *arguments]):
        if "=" not in argument and not argument.startswith(("-", "~")) and before not in FLAGS_WITH_VALUES:
            example = {"train": "out=runs/a", "check": "corpus=manifest", "mouths": "corpus=manifest"}.get(
                program, "input=clip.mp4"
            )
            raise AvsrError(f"'{argument}' is not an option. Write key=value with no spaces, as in {example}.")
    given = dict(argument.split("=", 1) for argument in arguments if re.match(r"(?!hydra[./])[\w.-]+=", argument))
    own: Any = OmegaConf.load(CONFIGS / f"{program}.yaml")
    shared = (name for name in own.defaults if isinstance(name, str) and name != "_self_")
    config: Any = OmegaConf.merge(*(OmegaConf.load(CONFIGS / f"{name}.yaml") for name in shared), own)
    groups = {
        name for entry in config.pop("defaults") if not isinstance(entry, str) for name in entry if _choices(name)
    }
    for group in groups & given.keys():
        for choice in re.split(r"\s*,\s*", given[group]) if "(" not in given[group] else []:
            if choice not in (*_choices(group), "null"):
                raise AvsrError(f"There is no {group}={choice}. Choose from {', '.join(_choices(group))}.")
    layouts = [given["corpus"]] if given.get("corpus") in _choices("corpus") else _choices("corpus")
    config.corpus = OmegaConf.merge(*(OmegaConf.load(CONFIGS / f"corpus/{layout}.yaml") for layout in layouts))

    known = {*groups, *_keys(OmegaConf.to_container(config))}
    for key, value in given.items():
        if key in PATHS and not value:
            raise AvsrError(f"{key}= is empty. Give it a path.")
        if key.startswith("corpus.") and "corpus" not in given:
            raise AvsrError(f"{key}= needs corpus= too. Choose from {', '.join(_choices('corpus'))}.")
        if key not in known and not key.startswith(("-", "trainer.") if "trainer" in config else "-"):
            close = difflib.get_close_matches(key, known, n=1) or sorted(k for k in known if k.endswith(f".{key}"))
            remedy = f"Did you mean {close[0]}?" if close else "--help lists the options."
            raise AvsrError(f"There is no option {key}. {remedy}")


def _choices(group: str) -> list[str]:
    return sorted(file.stem for file in (CONFIGS / group).glob("*.yaml"))


def _keys(config: Any, prefix: str = "") -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{key}.")
        else:
            yield prefix + key
