"""The rows that the benchmarks measure, as text and as a file."""

import os
import platform
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import pgfast

RESULTS = Path(__file__).parents[1] / ".benchmarks"
HEADINGS = ("what", "pgfast", "against", "peer", "ratio", "target", "")
UNITS = {"ns": ("ns", "µs", "ms", "s"), "bytes": ("B", "kB", "MB", "GB")}


@dataclass(frozen=True)
class Row:
    """Less is better on both sides, so a ratio above 1 is in pgfast's favour."""

    section: str
    what: str
    ours: float
    against: str
    peer: float
    target: float | None = None  # the least ratio
    unit: str = "ns"

    @property
    def ratio(self):
        return self.peer / self.ours

    @property
    def missed(self):
        return self.target is not None and self.ratio < self.target

    def cells(self):
        goal = ("", "")
        if self.target is not None:
            goal = (f"{self.target:g}", "MISSED" if self.missed else "met")
        ours, peer = amount(self.ours, self.unit), amount(self.peer, self.unit)
        return self.what, ours, self.against, peer, three_digits(self.ratio), *goal


def three_digits(number):
    return f"{number:,.{2 if number < 10 else 1 if number < 100 else 0}f}"


def amount(number, unit="ns"):
    power = sum(number >= 1000**k for k in (1, 2, 3))
    return f"{three_digits(number / 1000**power)} {UNITS[unit][power]}"


def aligned(lines):
    """Lines of cells as text, with the columns of figures set to the right."""
    columns = list(zip(*lines, strict=True))
    widths = [max(map(len, column)) for column in columns]
    signs = [">" if holds_figures(column) else "<" for column in columns]
    return [
        "  ".join(map(format, line, map("{}{}".format, signs, widths))).rstrip() for line in lines
    ]


def holds_figures(column):
    return all(cell[0].isdigit() for cell in column[1:] if cell) and any(column[1:])


def tally(rows):
    targets = [row for row in rows if row.target is not None]
    return f"{sum(not row.missed for row in targets)} of {len(targets)} targets met"


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    cpu = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    name = cpu.get("model name") or platform.processor() or platform.machine()
    if "cpu family" in cpu:
        name += f" (family {cpu['cpu family']}, model {cpu['model']})"
    installed = {
        package.name.replace("_", "-"): package.version for package in metadata.distributions()
    }
    wanted = ("numpy", "gymnasium", "numba", "jax", "stable-baselines3", "torch")
    versions = ", ".join(f"{name} {installed[name]}" for name in wanted if name in installed)
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{name}, {os.cpu_count()} cores, {pgfast.SIMD} kernels; {system}, {versions}"
