"""What all the figures share. Nothing here touches pyplot, so no window opens and no global state changes."""

import math
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullLocator

from zoo.files import replacing

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, PINK, SKY, YELLOW, GREY = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#e69f00",
    "#888888",
)
COLOURS = [BLUE, ORANGE, GREEN, PINK, SKY, YELLOW, "#5d3a9b", "#8c510a"]
BRANCH_COLOURS = {"low": BLUE, "high": ORANGE}
WIDTH = 11.0


def style() -> AbstractContextManager[None]:
    """Figures are made and saved inside this."""
    return matplotlib.rc_context(
        {
            "text.parse_math": False,  # a name from a user's file may hold a $
            "font.size": 9,
            "axes.titlesize": 9,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.prop_cycle": cycler(color=COLOURS),
            "figure.labelsize": 10,
            "legend.frameon": False,
            "savefig.dpi": 130,
            "pdf.fonttype": 42,  # journals refuse the default
        }
    )


def save_figure(figure: Figure, path: Path) -> None:
    """The suffix gives the format."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        figure.savefig(partial)


def file_name(title: str) -> str:
    return re.sub(r"\W+", "_", title, flags=re.ASCII).strip("_")[:60]


def panels(titles: Sequence[str], xlabel: str, ylabel: str, most_columns: int = 6) -> tuple[Figure, list[Axes]]:
    """A grid of panels that share their axes, with room for a legend on top.

    The margins are fixed: on a large grid a layout engine takes longer than the drawing.
    """
    rows = math.ceil(len(titles) / most_columns)
    columns = math.ceil(len(titles) / rows)
    height = 1.2 + rows * (2.4 if rows == 1 else 1.65)
    figure = Figure(figsize=(WIDTH, height))
    margins = {"left": 0.065, "right": 0.935, "bottom": 0.55 / height, "top": 1 - 0.65 / height}
    grid = figure.add_gridspec(rows, columns, wspace=0.1, hspace=0.28, **margins)
    axes: list[Axes] = []
    for index, title in enumerate(titles):
        first = axes[0] if axes else None
        axes.append(figure.add_subplot(grid[index], sharex=first, sharey=first))
        axes[-1].set_title(shorten(title, 150 // columns), y=1, pad=3)
        axes[-1].tick_params(labelleft=index % columns == 0, labelbottom=index + columns >= len(titles))
    figure.supxlabel(xlabel)
    figure.supylabel(ylabel, x=0.005)
    return figure, axes


def legend(figure: Figure) -> None:
    """One legend for all panels."""
    entries = {
        label: handle for ax in figure.axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="upper center", ncols=6, borderaxespad=0)


def plain_log_ticks(axis: Axis, subs: Sequence[float] = (1,)) -> None:
    axis.set_major_locator(LogLocator(subs=subs, numticks=6))
    axis.set_major_formatter(FormatStrFormatter("%g"))
    axis.set_minor_locator(NullLocator())


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else "…" + text[1 - length :]
