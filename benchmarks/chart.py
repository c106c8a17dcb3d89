#!/usr/bin/env python3
"""Turns the JSON of compare.py into a Markdown table and an SVG chart of speeds against the best peer."""

import argparse
import json
import math
import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

from kit import suite

SERIES = {"tileweld": "Tuned", "untuned": "Untuned"}
NOT_PEERS = {*SERIES, "stream", "best peer"}
NAME_LENGTH = 42

WIDTH, PLOT_LEFT, PLOT_RIGHT, PLOT_TOP, ROW_HEIGHT = 860, 350, 800, 72, 18
# The chart paints its own background, since a page's theme need not be the one that the browser prefers.
STYLE = """
svg { font: 12px sans-serif; --paper: #fff; --ink: #1f2328; --grid: #d8dee4; --tuned: #0969da; --untuned: #bc4c00 }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e6edf3; --grid: #30363d; --tuned: #58a6ff; --untuned: #f0883e }
}
"""
# Viewers that know no CSS variables keep the first of each pair of declarations.
CLASSES = {
    "paper": "fill: #fff; fill: var(--paper)",
    "label": "fill: #1f2328; fill: var(--ink)",
    "grid": "stroke: #d8dee4; stroke: var(--grid)",
    "even": "stroke: #1f2328; stroke: var(--ink); stroke-width: 1.5",
    "tileweld": "fill: #0969da; fill: var(--tuned)",
    "untuned": "fill: none; stroke: #bc4c00; stroke: var(--untuned); stroke-width: 1.5",
}


@dataclass(frozen=True)
class Result:
    name: str
    group: str
    us: dict[str, float]

    def speed(self, series: str, against: str = "best peer") -> float | None:
        return self.us[against] / self.us[series] if series in self.us and against in self.us else None

    @property
    def best_peer(self) -> str:
        return min(self.us.keys() - NOT_PEERS, key=self.us.__getitem__)


def shorten(name: str) -> str:
    printable = "".join(character if character.isprintable() else "?" for character in name)
    return printable if len(printable) <= NAME_LENGTH else f"{printable[: NAME_LENGTH - 7]}…{printable[-6:]}"


def format_mean(speeds: list[float | None]) -> str:
    known = [speed for speed in speeds if speed]
    return f"{statistics.geometric_mean(known):.2f}x" if known else "-"


def table_row(*cells: object) -> str:
    return "| " + " | ".join(re.sub(r"[\\`*_|<>\[\]&~$]", r"\\\g<0>", str(cell)) for cell in cells) + " |"


def table(heading: list[str], rows: list[list[object]]) -> str:
    return "\n".join([table_row(*heading), "|---" * len(heading) + "|", *(table_row(*row) for row in rows)])


def write_markdown(results: list[Result], series: list[str]) -> str:
    groups = {r.group: [other for other in results if other.group == r.group] for r in results if r.group}
    columns = {f"{SERIES[name]} against the best peer": (name, "best peer") for name in series}
    columns[f"{SERIES[series[0]]} against the stream"] = (series[0], "stream")
    means = [
        [group, len(members), *(format_mean([r.speed(*pair) for r in members]) for pair in columns.values())]
        for group, members in [*groups.items(), ("All", results)]
    ]
    parts = [table(["Class", "Kernels", *columns], means)]

    losses: list[list[object]] = [
        [shorten(r.name), r.group or "-", r.best_peer, *(format_mean([r.speed(name)]) for name in series)]
        for r in reversed(results)
        if any((r.speed(name) or 1) < 1 for name in series)
    ]
    heading = ["Kernel", "Class", "Best peer", *(SERIES[name] for name in series)]
    parts += ["Slower than the best peer:", table(heading, losses)] if losses else ["No kernel is slower than a peer."]
    if missing := [r for r in results if not all(r.speed(name) for name in series)]:
        parts.append(table(["Left out of a mean, for lack of a time"], [[shorten(r.name)] for r in missing]))
    return "\n\n".join(parts)


def draw_text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text class="label" x="{x:.1f}" y="{y + 4}" text-anchor="{anchor}">{escape(text)}</text>'


def draw_line(kind: str, x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path class="{kind}" d="M{x1:.1f} {y1}L{x2:.1f} {y2}"/>'


def draw_mark(series: str, x: float, y: float) -> str:
    return f'<circle class="{series}" cx="{x:.1f}" cy="{y}" r="{4 if series == "tileweld" else 5}"/>'


def draw_chart(results: list[Result], series: list[str]) -> str:
    """A row for each kernel, on a logarithmic axis so that a loss and a win of one factor look alike."""
    results = [r for r in results if any(r.speed(name) for name in series)]
    octaves = [math.log2(speed) for r in results for name in series if (speed := r.speed(name))]
    low, high = min(-1, math.floor(min(octaves))), max(1, math.ceil(max(octaves)))
    bottom = PLOT_TOP + ROW_HEIGHT * len(results)

    def position(speed: float) -> float:
        return PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * (math.log2(speed) - low) / (high - low)

    title = "Speed against the best peer on each kernel; right of 1x is faster"
    parts = [f'<rect class="paper" width="{WIDTH}" height="{bottom + 28}" rx="6"/>', draw_text(PLOT_LEFT, 16, title)]
    for i, name in enumerate(series):
        left, mean = PLOT_LEFT + 200 * i, format_mean([r.speed(name) for r in results])
        parts += [draw_mark(name, left + 5, 38), draw_text(left + 16, 38, f"{SERIES[name]}, {mean} geomean")]
    for octave in range(low, high + 1):
        x = position(2**octave)
        parts.append(draw_line("grid" if octave else "even", x, PLOT_TOP, x, bottom))
        parts += [draw_text(x, y, f"{2**octave:g}x", "middle") for y in (PLOT_TOP - 10, bottom + 12)]
    for i, result in enumerate(results):
        y = PLOT_TOP + ROW_HEIGHT * (i + 0.5)
        parts.append(draw_line("grid", PLOT_LEFT, y, PLOT_RIGHT, y))
        parts.append(draw_text(PLOT_LEFT - 12, y, shorten(result.name), "end"))
        parts += [draw_mark(name, position(speed), y) for name in series if (speed := result.speed(name))]
        parts.append(draw_text(WIDTH - 8, y, format_mean([result.speed(series[0])]), "end"))

    style = STYLE + "".join(f".{name} {{ {rules} }}\n" for name, rules in CLASSES.items())
    size = f'width="{WIDTH}" height="{bottom + 28}" viewBox="0 0 {WIDTH} {bottom + 28}"'
    header = f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img"><title>{title}</title><style>{style}</style>'
    return "\n".join([header, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="what compare.py --json wrote")
    parser.add_argument(
        "--classes", type=Path, help="a .txt list of the kernels, with a '# class' line above each class"
    )
    parser.add_argument("--svg", type=Path, help="write the chart here")
    options = parser.parse_args()
    if options.svg and options.svg.resolve() in {path.resolve() for path in (options.results, options.classes) if path}:
        parser.error(f"{options.svg} is also an input")

    try:
        listed = suite.read_list(options.classes) if options.classes else {}
        groups = {suite.label(path): group for path, group in listed.items()}
        rows = json.loads(options.results.read_bytes())
        results = [Result(row["kernel"], groups.get(row["kernel"], ""), row["us"]) for row in rows]
    except OSError as error:
        sys.exit(str(error))
    except (ValueError, KeyError, TypeError) as error:
        sys.exit(f"{options.results} does not hold the results of compare.py: {error!r}")
    series = [name for name in SERIES if any(r.speed(name) for r in results)]
    if not series:
        sys.exit(f"{options.results} has no kernel that both Tileweld and a peer ran")
    results.sort(key=lambda r: -(r.speed(series[0]) or 0))
    print(write_markdown(results, series))
    if options.svg:
        options.svg.write_text(draw_chart(results, series), encoding="utf-8")


if __name__ == "__main__":
    main()
