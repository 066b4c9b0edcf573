"""The deck's charts: native ones, whose data and error bars can be edited in PowerPoint."""

from __future__ import annotations

import math
from typing import Any

from pptx.enum.chart import XL_CHART_TYPE, XL_LEGEND_POSITION, XL_TICK_LABEL_POSITION, XL_TICK_MARK

from digline_lab.analyses.bridging import ESTIMATED
from digline_lab.charts import eras, style
from digline_lab.reports import drawingml as ml
from digline_lab.reports import geometry
from digline_lab.reports.page import Bars, Line, Trend, Waterfall
from digline_lab.reports.template import Box

_TONES = {
    "product": ml.LIGHTER,
    "judge": ml.SECOND,
    "total": ml.GREY,
    "neutral": ml.GREY,
    "worse": ml.RED,
}
_MARKERS = ("square", "triangle", "x", "dash", "star", "plus", "circle")
_UPRIGHT = '<c:invertIfNegative val="0"/>'


def trend(shapes: Any, chart: Trend, box: Box, unit: float) -> Any:
    n, size = len(chart.periods), 11 * unit
    names = [line.name for line in chart.lines] + [name for name, _ in chart.targets]
    data = ml.Data(chart.ticks)
    names = [geometry.shortened(name, box.width / size - 5) for name in names]
    for line, name in zip(chart.lines, names, strict=False):
        spans = {point.at: point.value for point in line.points}
        data.add(name, line.path(n), [spans.get(at) for at in range(n)])
    for (_, goal), name in zip(chart.targets, names[len(chart.lines) :], strict=True):
        data.add(name, [goal] * n)
    # LibreOffice gives a marker one colour, so a smaller one in the paper's makes it hollow.
    for line in chart.lines:
        if hollow := {p.at: p.value.estimate for p in line.points if p.basis == ESTIMATED}:
            data.add(f"{line.name}: estimated", [hollow.get(at) for at in range(n)])
    if not len(data):
        data.add("No scores", [None] * n)
    frame = shapes.add_chart(XL_CHART_TYPE.LINE_MARKERS, *box.emu, data)
    native, ticks = frame.chart, geometry.ticks(chart)
    figures = style.Ticks(chart.units).format_ticks(ticks)

    left = (max(map(geometry.width, figures)) + 1) * size
    longest = max(map(geometry.width, chart.ticks)) * size
    each = (box.width - left) / n
    turn = 0 if longest + size / 2 < each else -45 if each > 1.5 * size else -90
    left = max(left, longest * 0.71 - each / 2) if turn == -45 else left
    top = _legend(native, names, box, (9 if len(names) > 3 else 10.5) * unit) + 1.6 * size
    named = eras.name_boundaries(chart.boundaries, n, (box.width - left) / 72 * style.SMALL / size)
    head, top = top - 0.8 * size, top + 1.4 * size * len({row for _, row, _ in named})
    under = 2.2 * size if not turn else min(longest, box.height / 4) * (0.75 - turn / 360) + size
    plot = Box(left, top, box.width - left - 2, box.height - top - under)
    _frame(native, box, plot, (ticks[0], ticks[-1]), size, turn=turn)
    _gridlines(native.value_axis, ticks, figures, size)
    if (skip := math.ceil(1.2 * size / each)) > 1:
        skipping = ml.element(f'<c:tickLblSkip val="{skip}"/>')
        native.category_axis._element.find("{*}noMultiLvlLbl").addprevious(skipping)

    per_value = plot.height / box.height / (ticks[-1] - ticks[0])
    mark, placed = min(max(each / 3, 3), 8 * unit), geometry.labels(chart)
    series = native._chartSpace.xpath(".//c:ser")
    for i, line in enumerate(chart.lines):
        colour = ml.GREY if line.shade else ml.ACCENT
        words = [_figure(chart, label, per_value, unit) for label in placed if label.line == i]
        ml.dress(
            series[i],
            *_look(line, colour, mark),
            ml.labels(words),
            data.whiskers(i, colour, mark / 7),
        )
    for i, target in enumerate(series[len(chart.lines) : len(names)]):
        ml.dress(target, ml.line(ml.TEXT, 1.25 * unit, ("sysDot", "lgDash")[i % 2]), ml.marker())
    for i, centres in enumerate(series[len(names) :], len(names)):
        ml.dress(centres, ml.line(None), ml.marker("diamond", mark * 0.95, ml.shape(ml.PAPER)))
        for place in native._chartSpace.xpath(".//c:legend/c:layout"):
            hidden = f'<c:legendEntry><c:idx val="{i}"/><c:delete val="1"/></c:legendEntry>'
            place.addprevious(ml.element(hidden))

    def across(x: float) -> float:
        return plot.left + (x + 0.5) / n * plot.width

    rules = [
        Box(across(x), top - size / 2, 0, plot.height + size / 2) for x, *_ in chart.boundaries
    ]
    drawn = [ml.rule(rule, box, unit) for rule in rules]
    for x, row, text in named:
        wide = min(geometry.width(text) * size, box.width)
        start = min(max(across(x) - wide / 2, 0), box.width - wide)
        place = Box(start, head + 1.4 * size * row, wide, 1.4 * size)
        drawn.append(ml.caption(place, box, text, 0.95 * size))
    ml.draw_on(native, drawn)
    return frame


def _look(line: Line, colour: str, size: float) -> list[str]:
    path = ml.line(colour, size / 3.6, "sysDash" if line.restated else "solid")
    diamond = ml.marker("diamond", size * 1.6, ml.shape(colour))
    if line.restated:
        return [path, diamond, *(ml.point(point.at, ml.marker() + path) for point in line.joins)]
    symbol = _MARKERS[(line.shade - 1) % len(_MARKERS)] if line.shade else "circle"
    inside = None if symbol in ("x", "star", "plus") else colour
    solid = ml.marker(symbol, size * (0.9 if line.shade else 1), ml.shape(inside, colour))
    return [path, solid, *(ml.point(p.at, diamond + path) for p in line.points if p.restated)]


def _figure(chart: Trend, label: geometry.Label, per_value: float, unit: float) -> str:
    point, units, main = label.point, chart.units, not chart.lines[label.line].shade
    size, colour = (13 * unit, ml.TEXT) if main else (11 * unit, ml.MUTED)
    # A label follows the data, except on a tie, which PowerPoint would round the other way.
    if abs(point.value.estimate * units.factor * 10**units.digits % 1 - 0.5) < 1e-6:
        content = ml.written(ml.run(point.label, size, colour, bold=main))
    else:
        content = f'<c:numFmt formatCode="{_format(point.label)}" sourceLinked="0"/>'
        content += ml.shape(ml.PAPER if chart.targets else None)
        content += ml.lettering(size, colour, bold=main)
    drop = (point.value.estimate - label.clear) * per_value
    return ml.label(point.at, content, "t" if label.above else "b", drop)


def _format(figure: str) -> str:
    """The number format that writes other values as this figure is written."""
    decimals = len(figure.removesuffix("%").partition(".")[2])
    return "0" + "." * bool(decimals) + "0" * decimals + "%" * figure.endswith("%")


def _legend(native: Any, names: list[str], box: Box, size: float) -> float:
    """Put the legend along the top, and return its height."""
    native.has_legend = bool(names)
    if not names:
        return 0
    entry = (max(map(geometry.width, names)) + 5) * size
    across = min(max(int(box.width / entry), 1), len(names))
    height = (math.ceil(len(names) / across) * 1.45 + 0.5) * size
    native.legend.position = XL_LEGEND_POSITION.TOP
    native.legend.include_in_layout = False
    legend = native.legend._element
    for default in legend.xpath("c:layout"):
        legend.remove(default)
    place = ml.layout(0, 0)
    legend.find("{*}legendPos").addnext(place)
    legend.append(ml.element(ml.lettering(size, ml.MUTED)))
    return height


def _gridlines(axis: Any, ticks: list[float], figures: list[str], size: float) -> None:
    axis.visible = axis.has_major_gridlines = True
    axis.major_unit = round(ticks[1] - ticks[0], 9)
    axis.major_tick_mark = XL_TICK_MARK.NONE
    axis.tick_labels.number_format = _format(figures[-1])
    axis.tick_labels.number_format_is_linked = False
    axis._element.find("{*}majorGridlines").append(ml.element(ml.line(ml.FAINT, 0.5)))
    _style_axis(axis, None, ml.lettering(size, ml.MUTED))


def waterfall(shapes: Any, chart: Waterfall, box: Box, unit: float) -> Any:
    """Floating columns, and an unseen line through their ends that carries whiskers and labels."""
    bars, size = chart.bars, 12 * unit
    ends = [sorted((bar.start, bar.end.estimate)) for bar in bars]
    data = ml.Data([bar.name for bar in bars])
    data.add("Offset from zero", [max(low, 0) + min(high, 0) for low, high in ends])
    data.add("Above zero", [max(high, 0) - max(low, 0) for low, high in ends])
    data.add("Below zero", [min(low, 0) - min(high, 0) for low, high in ends])
    data.add("End", [b.end.estimate for b in bars], [b.end if b.interval else None for b in bars])
    for i, bar in enumerate(bars[:-1]):
        data.add(f"Link {i + 1}", [bar.end.estimate if 0 <= j - i <= 1 else None for j in range(3)])
    frame = shapes.add_chart(XL_CHART_TYPE.COLUMN_STACKED, *box.emu, data)
    native, (low, high) = frame.chart, geometry.reach(chart)
    plot = Box(0, 0, box.width, box.height - 3.2 * size)
    high += (high - low) * 4.4 * size / (plot.height - 4.4 * size)
    low -= (high - low) * 0.02 * (low < 0)
    _frame(native, box, plot, (low, high), size)
    native.has_legend, native.plots[0].gap_width = False, 60 if len(bars) > 1 else 250
    offset, above, below, end, *links = native._chartSpace.xpath(".//c:ser")
    ml.dress(offset, ml.shape(None), _UPRIGHT)
    for series in (above, below):
        ml.dress(series, *_coloured(chart))
    words, per_value = [], plot.height / box.height / (high - low)
    for at, bar in enumerate(bars):
        figure = ml.run(bar.figure, 1.3 * size * _fit(bar.figure, 1.4 * size, plot), bold=True)
        interval = ml.run(bar.interval, 0.9 * size * _fit(bar.interval, size, plot), ml.MUTED)
        drop = (bar.end.estimate - max(bar.start, bar.end.high)) * per_value
        words.append(ml.label(at, ml.written(figure, interval), "t", drop))
    ml.dress(end, ml.line(None), ml.marker(), ml.labels(words), data.whiskers(3, ml.TEXT, unit))
    for link in links:
        ml.dress(link, ml.line(ml.GREY, 0.75 * unit), ml.marker())
    ml.as_lines(offset.getparent(), [end, *links])
    return frame


def _fit(text: str, size: float, plot: Box) -> float:
    return min(plot.width / 3 / (geometry.width(text) * size + 6), 1)


def rows(shapes: Any, chart: Bars, box: Box, unit: float) -> Any:
    """Horizontal bars. An unseen bar that spans the chart puts each one's figure at the right."""
    bars = chart.bars
    height = min(box.height, 110 * unit * len(bars))
    size = min(13 * unit, height / len(bars) / 1.7)
    if long := max(geometry.width(bar.name) for bar in bars) * size > 0.38 * box.width:
        size = min(11 * unit, height / len(bars) / 2.7)
    room = 0.38 * box.width / size
    names = [style.wrap(bar.name, int(room / 0.52), 2) if long else bar.name for bar in bars]
    parts = [[geometry.shortened(part, 1.2 * room) for part in name.split("\n")] for name in names]
    names = ["\n".join(lines) for lines in parts]
    left = (max(geometry.width(part) for lines in parts for part in lines) + 1) * size
    plot = Box(left, 2, box.width - left, height - 4)
    words = (max(geometry.width(f"{b.figure}  ({b.interval})") for b in bars) + 1.5) * size
    low, high = geometry.reach(chart)
    low -= (high - low) * 0.03
    high += (high - low) * words / max(plot.width - words, size)
    data = ml.Data(names)
    spans = [bar.value if bar.interval else None for bar in bars]
    data.add("Change", [bar.value.estimate for bar in bars], spans)
    data.add("Place of the label", [high] * len(bars))
    box = Box(box.left, box.top, box.width, height)
    frame = shapes.add_chart(XL_CHART_TYPE.BAR_CLUSTERED, *box.emu, data)
    native = frame.chart
    _frame(native, box, plot, (low, high), size)
    native.has_legend, native.category_axis.reverse_order = False, True
    native.plots[0].gap_width = round(max(height / len(bars) / (0.42 * unit) - 100, 80))
    native.plots[0].overlap = 100
    change, place = native._chartSpace.xpath(".//c:ser")
    ml.dress(change, *_coloured(chart), data.whiskers(0, ml.TEXT, unit, on_bars=True))
    texts = [
        ml.run(bar.figure, size, bold=True)
        + ml.run(f"  ({bar.interval})" * bool(bar.interval), 0.92 * size, ml.MUTED)
        for bar in bars
    ]
    found = [ml.label(at, ml.written(text), "inEnd") for at, text in enumerate(texts)]
    ml.dress(place, ml.shape(None), _UPRIGHT, ml.labels(found))
    return frame


def _coloured(chart: Bars) -> list[str]:
    looks = (_UPRIGHT + ml.shape(_TONES[bar.tone]) for bar in chart.bars)
    return [ml.shape(ml.GREY), _UPRIGHT, *(ml.point(at, look) for at, look in enumerate(looks))]


def _frame(
    native: Any, box: Box, plot: Box, limits: tuple[float, float], size: float, *, turn: int = 0
) -> None:
    """Fix the plot's place and limits, on which the labels' places depend. Hide the value axis."""
    native.has_title = native.plots[0].vary_by_categories = False
    native.font.size = round(size * 100) * 127
    area = native._chartSpace.chart.plotArea
    for axis in area.xpath(".//c:axId | .//c:crossAx"):  # the schema wants them unsigned
        axis.set("val", axis.get("val").lstrip("-"))
    for default in area.xpath("c:layout"):
        area.remove(default)
    shares = plot.left / box.width, plot.top / box.height
    area.insert(0, ml.layout(*shares, plot.width / box.width, plot.height / box.height, inner=True))
    values, names = native.value_axis, native.category_axis
    values.minimum_scale, values.maximum_scale = map(float, limits)
    values.visible = values.has_major_gridlines = False
    values._element.find("{*}crosses").addnext(ml.element('<c:crossBetween val="between"/>'))
    names.major_tick_mark = XL_TICK_MARK.NONE
    names.tick_label_position = XL_TICK_LABEL_POSITION.LOW
    _style_axis(names, ml.GREY, ml.lettering(size, turn=turn))


def _style_axis(axis: Any, colour: str | None, lettering: str) -> None:
    for part in (ml.line(colour, 0.75), lettering):
        axis._element.find("{*}crossAx").addprevious(ml.element(part))
