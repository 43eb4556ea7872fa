"""What every plot shares: the axes, the colours, and users' names drawn as plain text."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from wcwidth import wcswidth

from ..tables import label

try:
    from matplotlib import font_manager, rcParams
except ImportError as error:
    raise ImportError(
        'Plots need matplotlib, which the "plot" extra installs: pip install "maxent_cvx[plot]".'
    ) from error
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Figure

# Okabe and Ito's palette for colour-blind readers. Shapes and dashes repeat what colour says.
BLUE, RED, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", RED, "#F0E442")
INK, GREY, PALE = "#222222", "#777777", "#C8C8C8"
SIZE = (6.4, 4.2)
STAR: dict[str, Any] = {
    "marker": "*", "markersize": 16, "color": RED, "markeredgecolor": "white", "linestyle": "",
    "zorder": 5, "clip_on": False,
}  # fmt: skip


def prepared(ax: Axes | None, title: str, x: str = "", y: str = "") -> Axes:
    """Labelled axes. Call it once a plot is known to suit, so that no empty figure is left."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=SIZE, layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes; got {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_title(title, **plain([title]))
    ax.set_xlabel(x, **plain([x]))
    ax.set_ylabel(y, **plain([y]))
    return ax


def short(name: Any, width: int = 30) -> str:
    """A name that fits. The middle goes, because long names tend to differ at their ends."""
    text = label(name)
    if wcswidth(text) <= width:
        return text
    half = max(len(text) * width // wcswidth(text) // 2 - 1, 1)
    return f"{text[:half]}…{text[-half:]}"


def figure(value: float, digits: int = 4) -> str:
    """A number with the minus sign that the axes use."""
    return f"{value + 0.0:.{digits}g}".replace("inf", "∞").replace("-", "−")


def plain(texts: Iterable[str]) -> dict[str, Any]:
    """Properties that keep text from being read as mathematics, with fonts for all its letters."""
    own = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    missing = {c for text in texts for c in text if c != "\n" and not own.get_char_index(ord(c))}
    families = list(rcParams["font.family"])
    for name, path in _spare_fonts() if missing else ():
        font = font_manager.get_font(path)
        if covered := {c for c in missing if font.get_char_index(ord(c))}:
            families.append(name)
            if not (missing := missing - covered):
                break
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@cache
def _spare_fonts() -> list[tuple[str, str]]:
    """The installed families, sans-serif first. "Last Resort" draws the missing-glyph boxes."""
    paths = {
        font.name: font.fname
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    }
    return sorted(paths.items(), key=lambda f: ("Sans" not in f[0], "Mono" in f[0], f[0]))


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    """The texts go in afterwards: matplotlib drops an entry that begins with an underscore."""
    handles, texts = zip(*entries, strict=True)
    style: dict[str, Any] = {"fontsize": "small", "edgecolor": "none", **options}
    box = ax.legend(handles, ["text"] * len(texts), **style)
    for slot, text in zip(box.get_texts(), texts, strict=True):
        slot.set(text=text, **plain([text]))


def legend_below(ax: Axes, entries: Sequence[tuple[Any, str]], columns: int = 3) -> None:
    """Under the axis label, for plots that have no empty corner."""
    legend(
        ax, entries, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4.2, ncols=columns
    )


def name_ticks(axis: Any, names: Iterable[Any], width: int = 30, **options: Any) -> None:
    texts = [short(name, width) for name in names]
    axis.set_ticks(range(len(texts)), texts, **plain(texts), **options)
