"""Write the reference at the end of docs/python.md from the docstrings. A test checks that it is current."""

import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import Any

import zoo

PAGE = Path(__file__).resolve().parents[1] / "docs/python.md"
HEADING = "## Reference\n"
GROUPS = {
    "Runs and models": ("runs", "evaluation", "trained", "prediction", "training"),
    "Blocks": ("nn", "models", "ops"),
    "Transforms": ("transforms",),
    "Datasets": ("data",),
    "Graphs": ("graph",),
    "Diagnostics": ("diagnostics",),
}
ELSEWHERE = ["zoo.prediction.Predictor", "zoo.data.dataset.Dataset", "zoo.data.dataset.DataInfo"]
WITH_METHODS = ("Model", "Predictor", "Callback", "Dataset")


def public_names() -> dict[str, Any]:
    names = [f"{package}.{name}" for package in ("zoo", "zoo.graph", "zoo.diagnostics") for name in _all(package)]
    found = {name: getattr(import_module(name.rpartition(".")[0]), name.split(".")[-1]) for name in names + ELSEWHERE}
    return {name: thing for name, thing in found.items() if callable(thing)}


def reference() -> str:
    lines, names = [HEADING, "This part is made from the docstrings. `help` gives each in full.\n"], public_names()
    for title, packages in GROUPS.items():
        lines.append(f"### {title}\n")
        for name, thing in names.items():
            if thing.__module__.split(".")[1] in packages:
                lines += _entry(name, thing, "")
                methods = vars(thing).items() if thing.__name__ in WITH_METHODS else ()
                for method, code in methods:
                    lines += _entry(method, code, "  ") if inspect.isfunction(code) and method[0] != "_" else []
        lines.append("")
    return "\n".join(lines).rstrip() + "\n"


def _all(package: str) -> list[str]:
    return sorted((zoo if package == "zoo" else import_module(package)).__all__)


def _entry(name: str, thing: Any, indent: str) -> list[str]:
    given = [each for each in inspect.signature(thing).parameters.values() if each.name != "self"]
    signature = inspect.Signature([each.replace(annotation=each.empty) for each in given])
    text = re.sub(r":math:`(.*?)`", r"$\1$", inspect.getdoc(thing) or "", flags=re.DOTALL)
    text = re.sub(r":\w+:`~?", "`", text).replace("``", "`")
    listed = re.search(r"^Args:\n(.*?)(\n\n|\Z)", text, re.DOTALL | re.MULTILINE)
    arguments = (
        [" ".join(each.split()).split(": ", 1) for each in re.split(r"\n(?=    \w)", listed[1])] if listed else []
    )
    summary = " ".join(text.partition("\n\n")[0].split())
    return [f"{indent}- `{name}{signature}`: {summary}", *(f"{indent}  - `{key}`: {said}" for key, said in arguments)]


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text("utf-8").partition(HEADING)[0] + reference(), "utf-8")
