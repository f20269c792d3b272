"""The findings as one HTML page that opens offline."""

import base64
import io
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import jinja2
from matplotlib.figure import Figure

from zoo.diagnostics import run_figures as draw
from zoo.diagnostics.drawing import style
from zoo.diagnostics.findings import Findings
from zoo.diagnostics.tables import layer_table, summary

MAX_SPECTRA_FIGURES = 8


class Picture(NamedTuple):
    section: str
    """The template's name for the heading and text above it."""
    caption: str
    svg: str


def render_report(findings: Findings) -> str:
    with style():
        pictures = [Picture(section, caption, _encode(figure)) for section, caption, figure in report_figures(findings)]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("zoo.diagnostics", "."), autoescape=True)
    return templates.get_template("report.html").render(
        findings=findings, pictures=pictures, summary=summary(findings), table=layer_table(findings, findings.weights)
    )


def report_figures(findings: Findings) -> Iterator[tuple[str, str, Figure]]:
    if findings.history:
        yield "curves", "Loss and validation score by epoch", draw.learning_curves(findings)
    if findings.roles:
        yield "alpha", "Alpha by layer", draw.alpha_by_layer(findings, findings.attention_roles)
    if others := {role: names for role, names in findings.roles.items() if role not in findings.attention_roles}:
        yield "alpha", "Alpha by layer, for the other matrices", draw.alpha_by_layer(findings, others)
    if findings.roles and len(findings.records) > 1:
        yield "epochs", "Alpha and the validation score by epoch", draw.alpha_over_epochs(findings)
    for role, names in islice(findings.attention_roles.items(), MAX_SPECTRA_FIGURES):
        yield "spectra", role, draw.spectra_with_fits(findings, names)
    for kind, caption in ("attention", "Attention maps"), ("outputs", "Layer outputs"):
        if findings.records and getattr(findings.records[max(findings.records)].activations, kind):
            yield "activations", caption, draw.activation_figure(findings, kind)
    drawings: dict[str, tuple[str, Callable[..., Figure]]] = {
        "beta": ("The mix of the two branches", draw.beta_figure),
        "scaler": ("The scalers", draw.scaler_figure),
        "response": (
            "The spectral filter",
            partial(draw.curve_figure, x="eigenvalue λ of the normalised Laplacian", y="response h(λ)"),
        ),
    }
    for quantity in dict.fromkeys(curve.quantity for curve in findings.curves):
        caption, figure = drawings.get(quantity, (quantity, partial(draw.curve_figure, x="", y="")))
        yield "learned", caption, figure([curve for curve in findings.curves if curve.quantity == quantity])


def _encode(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg")
    return base64.b64encode(buffer.getvalue()).decode()
