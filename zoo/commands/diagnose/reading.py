"""``zoo diagnose``: read a run or a weight file, print its table, and write its report."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors

from zoo.assembly import count_parameters
from zoo.data.io.tables import write_table
from zoo.diagnostics.drawing import file_name, save_figure, style
from zoo.diagnostics.findings import Findings, locate
from zoo.diagnostics.learned import learned_curves
from zoo.diagnostics.recording import Record
from zoo.diagnostics.report import render_report, report_figures
from zoo.diagnostics.tables import as_text, csv_tables, layer_table, summary
from zoo.diagnostics.weights import model_spectra
from zoo.errors import ZooError
from zoo.files import write_atomically
from zoo.trained import load_model
from zoo.training.checkpoint import load_checkpoint
from zoo.training.results import read_result
from zoo.training.run_folder import BEST, METRICS, SPECTRA, best_checkpoints, seed_folders

log = logging.getLogger(__name__)
REPORT = "report.html"


def diagnose(
    path: str | Path, out: str | Path | None = None, *, every_matrix: bool = False, figures: str | None = None
) -> None:
    """Do what ``zoo diagnose`` does. In a ``--seeds`` folder, each seed gets its own report."""
    path = Path(path).expanduser()
    path = path.parent if path.name == BEST and path.with_name(METRICS).exists() else path
    folder = Path(out).expanduser() if out else path.with_name(f"{path.stem}-diagnosis") if path.is_file() else path
    if path.is_file():
        _present(read_weights(path), folder, every_matrix, figures)
    else:
        for run in [run for run in seed_folders(path) if (run / BEST).exists()] or [path]:
            _present(read_run(run), folder / run.relative_to(path), every_matrix, figures)


def read_weights(file: Path) -> Findings:
    """Analyse any ``.safetensors`` file. One that a run wrote also shows what its blocks have learned."""
    try:
        with safetensors.safe_open(file, "pt") as weights:
            if {"zoo_format", "epoch"} <= set(weights.metadata() or {}):
                return replace(_read_trained(file), title=file.name)
            names = sorted(weights.keys(), key=lambda name: locate(name)[1] or 0)
            tensors = {_printable(name): weights.get_tensor(name) for name in names}
    except safetensors.SafetensorError as error:
        raise ZooError(
            f"{file} is not a readable .safetensors file ({error}). Pickled weights are not opened."
        ) from error
    return Findings(file.name, model_spectra(tensors), facts={"tensors": len(tensors)})


def read_run(folder: Path) -> Findings:
    """Analyse a run's best weights and what it recorded. It may still be training."""
    findings, history = _read_trained(folder), _read_history(folder / METRICS)
    result = read_result(folder) or {}
    scores = {
        f"{part} {findings.metric}": f"{result[part]:.4f}" for part in ("valid", "test") if result.get(part) is not None
    }
    records = {}
    for epoch in range(len(history) + 1):
        if (file := folder / SPECTRA / f"epoch_{epoch}.safetensors").exists():
            try:
                records[epoch] = Record.unpack(*load_checkpoint(file))
            except ZooError as error:
                log.warning(f"Epoch {epoch} is left out: {error}")
    facts = findings.facts | {"epochs": len(history)} | scores
    return replace(findings, title=folder.resolve().name, facts=facts, history=history, records=records)


def _read_trained(path: Path) -> Findings:
    trained = load_model(file := best_checkpoints(path)[0])
    model, saved = trained.network, load_checkpoint(file)[1]
    epoch = saved["epoch"]
    facts = {"dataset": trained.info.name, "parameters": f"{count_parameters(model):,}", "best epoch": epoch}
    metric = saved.get("metric", trained.info.metric).replace("_", " ")
    return Findings("", model_spectra(model), epoch, metric, facts, curves=list(learned_curves(model)))


def _read_history(file: Path) -> list[dict[str, Any]]:
    try:
        finished = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
        return [json.loads(line) for line in finished]
    except ValueError as error:
        raise ZooError(f"{file} is damaged: {error}") from error


def _present(findings: Findings, folder: Path, every_matrix: bool, figures: str | None) -> None:
    if not findings.weights:
        raise ZooError(f"{findings.title} holds no weight matrix")
    table = layer_table(findings, findings.weights if every_matrix else findings.headline)
    print(f"{findings.title}\n{as_text(table)}\n{summary(findings)}", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    tables = csv_tables(findings)
    for name, rows in tables.items():
        cells = (["" if value is None else str(value) for value in row.values()] for row in rows)
        write_table(folder / name, list(rows[0]), cells)
    write_atomically(folder / REPORT, render_report(findings))
    if figures:
        with style():
            for _, caption, figure in report_figures(findings):
                save_figure(figure, folder / "figures" / f"{file_name(caption)}.{figures}")
    log.info(f"Wrote {folder / REPORT}, with {', '.join(tables)} beside it.")


def _printable(name: str) -> str:
    return name if name.isprintable() else ascii(name)[1:-1]
