"""`avsr train`."""

from avsr.cli.options import launch, sweep_job_folder
from avsr.files import write_whole
from avsr.settings import TrainSettings


def main() -> None:
    launch("train", TrainSettings, run)


def run(settings: TrainSettings) -> None:
    from avsr.report import Results, training_summary
    from avsr.training.recipe import train

    out = sweep_job_folder() or settings.out
    results = train(settings.model_copy(update={"out": out}))
    summary = training_summary(results) if results else "The corpus has no test split, so there is nothing to report."
    write_whole(out / "results.json", Results(results=tuple(results)).model_dump_json(indent=2))
    write_whole(out / "results.md", summary + "\n")
    print(summary)
