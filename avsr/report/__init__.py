"""Results as JSON, as Markdown tables, as pictures and as a page. Only `plots` and `page` are slow to import."""

from avsr.report.results import SYNTHETIC_NOTE, HeatMap, Result, Results, snr_label
from avsr.report.tables import conditions_note, matched_curves, result_summary, table, training_summary

PAGE_FILE = "report.html"

__all__ = [
    "PAGE_FILE",
    "SYNTHETIC_NOTE",
    "HeatMap",
    "Result",
    "Results",
    "conditions_note",
    "matched_curves",
    "result_summary",
    "snr_label",
    "table",
    "training_summary",
]
