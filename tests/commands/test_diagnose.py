import base64
import csv
import json
import re
import shutil
from xml.etree import ElementTree

import pytest
import torch
from safetensors.torch import load_file, save_file

from zoo import FourierKANFilter
from zoo.cli import main
from zoo.commands.diagnose.reading import read_run
from zoo.diagnostics import model_spectra, weight_spectrum
from zoo.diagnostics.findings import Findings
from zoo.diagnostics.learned import learned_curves
from zoo.diagnostics.report import render_report
from zoo.runs import train
from zoo.trained import load_members

SMALL = ["data._block_=CLUSTERGenerated", "data.limit=2", "vars.dim=24", "vars.heads=2", "vars.layers=2"]


@pytest.fixture(scope="module")
def sga_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    train("sga_mnist_quick", [*SMALL, "train.epochs=2", "train.spectra_every=1"], out=folder, device="cpu")
    return folder


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def pictures(page):
    found = re.findall(r'<img alt="([^"]*)" src="data:image/svg\+xml;base64,([^"]+)"', page)
    return {caption: ElementTree.fromstring(base64.b64decode(svg)) for caption, svg in found}


def test_recording_changes_nothing_in_a_run(tmp_path):
    for name, key in ("plain", ["train.spectra_every=null"]), ("recorded", ["train.spectra_every=2"]):
        train("gps_cluster", [*SMALL, "train.epochs=3", *key], out=tmp_path / name, device="cpu")
    plain, recorded = (load_file(tmp_path / name / "resume.safetensors") for name in ("plain", "recorded"))
    torch.testing.assert_close(recorded, plain, rtol=0, atol=0)
    assert list(read_run(tmp_path / "recorded").records) == [0, 2]
    assert not read_run(tmp_path / "plain").records


def test_what_was_recorded_is_the_model_at_that_epoch(sga_run):
    findings = read_run(sga_run)
    recorded, direct = findings.records[findings.epoch].weights, model_spectra(load_members(sga_run)[0].network)
    assert [(name, fit.alpha, fit.reason) for name, fit in recorded.items()] == [
        (name, pytest.approx(fit.alpha), fit.reason) for name, fit in direct.items()
    ]
    assert findings.start["layers.0.low.key"].alpha != direct["layers.0.low.key"].alpha


def test_diagnose_prints_the_table_and_writes_the_report_and_the_numbers(sga_run, capsys):
    assert main(["diagnose", str(sga_run)]) == 0
    layer, best = load_members(sga_run)[0].network.layers[1], json.loads((sga_run / "result.json").read_text())
    fit = weight_spectrum(layer.high.query.weight)
    assert re.search(rf"high\.query +2 +24x24 .* {fit.alpha:.2f} +{fit.alpha_error:.2f} ", capsys.readouterr().out)
    rows = {(int(row["epoch"]), row["matrix"]): row for row in read_csv(sga_run / "spectra.csv")}
    assert float(rows[best["best_epoch"], "layers.1.high.query"]["alpha"]) == pytest.approx(fit.alpha)
    assert {epoch for epoch, _ in rows} == {0, 1, 2}
    betas = [float(row["value"]) for row in read_csv(sga_run / "learned.csv") if row["quantity"] == "beta"]
    assert betas[1] == pytest.approx(layer.beta.item())
    page = (sga_run / "report.html").read_text()
    expected = {"Alpha by layer", "low.key", "Attention maps", "Layer outputs", "The scalers"}
    assert expected <= set(pictures(page))
    assert "http" not in re.sub(r'base64,[^"]+|http-equiv', "", page)


def test_a_run_that_was_cut_off_is_read_as_far_as_it_goes(sga_run, tmp_path, caplog):
    run = shutil.copytree(sga_run, tmp_path / "run")
    (run / "result.json").unlink()
    (run / "metrics.jsonl").write_bytes((run / "metrics.jsonl").read_bytes()[:-9])
    (run / "spectra" / "epoch_0.safetensors").write_bytes(b"damaged")
    findings = read_run(run)
    assert (len(findings.history), list(findings.records)) == (1, [1])
    assert "Epoch 0 is left out" in caplog.text


def test_each_seed_gets_a_report_and_a_copied_checkpoint_keeps_its_blocks(sga_run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "zoo.commands.diagnose.reading.render_report", lambda findings: f"{findings.title} {len(findings.curves)}"
    )
    for seed in "seed_0", "seed_1":
        shutil.copytree(sga_run, tmp_path / "run" / seed)
    shutil.copy(sga_run / "best.safetensors", tmp_path / "copy.safetensors")
    for name in "run", "copy.safetensors":
        assert main(["diagnose", str(tmp_path / name), "--out", str(tmp_path / "out")]) == 0
    found = sorted(page.read_text() for page in (tmp_path / "out").rglob("report.html"))
    assert found == ["copy.safetensors 6", "seed_0 6", "seed_1 6"]


def test_the_report_shows_a_filters_response():
    findings = Findings("run", {}, curves=list(learned_curves(FourierKANFilter(orders=2, frequencies=4))))
    assert list(pictures(render_report(findings))) == ["The spectral filter"]


def test_names_from_a_weight_file_stay_text(tmp_path, capsys):
    names = ["<script>alert(1)</script>", '=cmd()" onload="x', r"$\broken{$", "\x1b[2J"]
    tensors = {name: torch.randn(9, 9) for name in names} | {"frozen": torch.zeros(9, 9), "bias": torch.zeros(9)}
    save_file(tensors, tmp_path / "a&b.safetensors")
    assert main(["diagnose", str(tmp_path / "a&b.safetensors"), "--all"]) == 0
    printed, page = capsys.readouterr().out, (tmp_path / "a&b-diagnosis" / "report.html").read_text()
    assert "no fit: the matrix is constant" in printed
    assert "\x1b" not in printed
    assert "&lt;script&gt;" in page
    assert not re.search(r'<script|" onload|a&b', page)
    assert not any(element.tag.endswith("script") for svg in pictures(page).values() for element in svg.iter())
    assert f"'{names[1]}" in [row["matrix"] for row in read_csv(tmp_path / "a&b-diagnosis" / "spectra.csv")]


def test_broken_matrices_are_always_printed(tmp_path, capsys):
    tensors = {f"layers.{layer}.{role}.weight": torch.randn(9, 9) for layer in (0, 1) for role in ("query", "ffn")}
    tensors["layers.0.query.weight"][0, 0] = torch.nan
    tensors["layers.1.ffn.weight"].zero_()
    save_file(tensors, tmp_path / "broken.safetensors")
    assert main(["diagnose", str(tmp_path / "broken.safetensors")]) == 0
    printed = capsys.readouterr().out
    assert re.search(
        r"query +1 .*no fit: .*not finite.*\nquery +2 .*\nffn +2 .*no fit: the matrix is constant", printed
    )
    assert "No fit for 2 of" in printed


def test_what_is_not_a_run_gets_one_message(tmp_path, capsys):
    torch.save({"weight": torch.ones(9, 9)}, tmp_path / "model.pt")
    for name, message in ("model.pt", "not a readable .safetensors"), ("", "not a trained run"), ("x", "no such run"):
        assert main(["diagnose", str(tmp_path / name)]) == 1
        assert message in capsys.readouterr().err
