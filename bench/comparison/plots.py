"""The curves as SVG."""

from collections.abc import Sequence
from pathlib import Path

from .model import Plot, Round
from .summary import spread_of


def draw(plot: Plot, rounds: Sequence[Round], caption: str, directory: Path) -> None:
    """Draws the medians, in a band from the lowest round to the highest."""
    # matplotlib is imported late, because prepare() may have just installed it.
    import matplotlib  # type: ignore[import]
    from matplotlib.figure import Figure  # type: ignore[import]

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    colour = -1
    for series in plot.series:
        colour += not series.dashed
        xs, ys = [], []
        for x_figure, y_figure in series.points:
            x, y = spread_of(map(x_figure.of, rounds)), spread_of(map(y_figure.of, rounds))
            if x and y:
                xs.append(x.median)
                ys.append(y)
        if not xs:
            continue
        style = f"C{colour}.{'--' if series.dashed else '-'}"
        axes.plot(xs, [y.median for y in ys], style, label=series.label)
        if not series.dashed:
            lows, highs = [y.low for y in ys], [y.high for y in ys]
            axes.fill_between(xs, lows, highs, color=f"C{colour}", alpha=0.15, linewidth=0)
    axes.set(xscale="log", yscale=plot.y_scale, xlabel=plot.x_label, ylabel=plot.y_label)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter("{x:,g}")
    axes.set_title(caption, fontsize="x-small")
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": plot.name}):
        figure.savefig(directory / f"{plot.name}.svg", metadata={"Date": None})
