"""The picture of the speed ratios."""

from pathlib import Path

from matplotlib.figure import Figure

from .timing import times

GOAL = 10


def draw(rows, path):
    """Each row is a name, the measured ratio and its floor."""
    names, ratios, floors = zip(*rows, strict=True)
    figure = Figure(figsize=(9, 1.4 + 0.36 * len(rows)), layout="constrained")
    ax, places = figure.subplots(), range(len(rows))
    # On a logarithmic axis a bar must start at parity, so that slower points left.
    ax.barh(places, [ratio - 1 for ratio in ratios], 0.6, left=1, color="#56B4E9", label="measured")
    ax.plot(floors, places, "|", color="black", markersize=18, markeredgewidth=2, label="floor")
    ax.axvline(GOAL, color="#D55E00", linestyle="--", label=f"goal, {GOAL}×")
    ax.axvline(1, color="grey", linewidth=0.8)
    low, high = min(*ratios, 1) / 1.3, max(*ratios, *floors, GOAL) * 1.3
    ticks = [tick for tick in (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000) if low <= tick <= high]
    ax.set(xscale="log", xlim=(low, high), ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlabel("Fastest peer's time over ours, verification included")
    ax.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    ax.set_yticks(places, names)
    figures = ax.secondary_yaxis("right")
    figures.set_yticks(places, [times(ratio) for ratio in ratios], fontweight="bold")
    for axes in (ax, figures):
        axes.minorticks_off()
        axes.tick_params(axis="y", length=0)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
