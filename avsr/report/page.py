"""What a run leaves to be read: its results, and one self-contained HTML page."""

from base64 import b64encode
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from avsr.files import write_whole
from avsr.report import PAGE_FILE
from avsr.report.results import HeatMap, Result, Results, best_by_mode, gains, snr_label
from avsr.report.tables import conditions_note
lazy from avsr.report.plots import error_plot  # matplotlib takes longer to import than most decodings take


def write_results(out: Path, results: Sequence[Result], summary: str) -> None:
    write_whole(out / "results.json", Results(results=tuple(results)).model_dump_json(indent=2))
    write_whole(out / "results.md", summary + "\n")


def write_page(out: Path, title: str, results: Sequence[Result], heat_maps: Sequence[HeatMap] = ()) -> Path:
    """Where a mode has several results at one SNR, its best is shown."""
    curves = best_by_mode(results)
    snrs = sorted({result.snr for result in results}, reverse=True)
    rivals = [curves["auto"]] if len(curves.get("auto", ())) == len(snrs) else curves.values()
    maps: dict[str, list[HeatMap]] = {}
    for heat_map in sorted(heat_maps, key=lambda each: (each.mode in ("audio", "video"), -each.snr)):
        if len(heat_map.wer) > 1:
            maps.setdefault(heat_map.mode, []).append(heat_map)
    plot = None
    if len(snrs) > 1:
        plot = b64encode(error_plot(curves)).decode()

    templates = Environment(loader=PackageLoader("avsr", "report"), autoescape=True, undefined=StrictUndefined)
    templates.trim_blocks = templates.lstrip_blocks = True
    templates.filters |= {"snr": snr_label, "tenths": "{:.1f}".format, "short": "{:g}".format}
    page = templates.get_template("page.html").render(
        title=title,
        version=version("avsr"),
        notes=conditions_note(results).splitlines(),
        swept=len(results) > sum(map(len, curves.values())),
        snrs=snrs,
        curves=curves,
        plot=plot,
        gains=gains(curves),
        heat_maps=maps,
        closer=[min((curve[snr] for curve in rivals if snr in curve), key=lambda r: r.wer) for snr in snrs],
    )
    write_whole(out / PAGE_FILE, page)
    return out / PAGE_FILE
