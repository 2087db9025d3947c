"""compare.py [--unsteady] CASE OURS THEIRS: check that two results agree.

They must also match theory, unless --unsteady says that the run was cut short.
"""

import csv
import math
import re
import sys
from pathlib import Path

# The allowed difference, relative to a field's largest value.  It is not zero
# because sums over ranks may be taken in another order.
AGREEMENT = 1e-8
# The allowed relative error against theory.  The meshes are coarse.
ACCURACY = 0.01

Fields = dict[str, list[float]]


def read_foam_field(path: Path) -> list[float]:
    cells = path.read_text().split("internalField")[1].split(";")[0]
    return [float(word) for word in re.findall(r"[^\s()]+", cells[cells.index("(") :])]


def read_channel(directory: Path) -> Fields:
    return {name: read_foam_field(directory / name) for name in ("U", "p")}


def read_ramp(path: Path) -> Fields:
    with path.open() as file:
        rows = list(csv.DictReader(file, skipinitialspace=True))
    return {name: [float(row[name]) for row in rows] for name in rows[0]}


def peak_speed(fields: Fields) -> float:
    return max(fields["U"][::3])


def pressure_ratio(fields: Fields) -> float:
    """Return the pressure on the ramp at x = 1.25 over that at the first point."""

    def pressure(i: int) -> float:
        momentum = math.hypot(fields["Momentum_x"][i], fields["Momentum_y"][i])
        return 0.4 * (fields["Energy"][i] - momentum**2 / fields["Density"][i] / 2)

    return pressure(fields["x"].index(1.25)) / pressure(0)


def difference(ours: list[float], theirs: list[float]) -> float:
    if not all(map(math.isfinite, ours + theirs)):
        return math.inf
    largest = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
    return largest / max(map(abs, theirs))


# The expected values come from plane Poiseuille flow and the oblique shock relations.
CASES = {
    "channel": (read_channel, peak_speed, 1.5),
    "ramp": (read_ramp, pressure_ratio, 1.7066),
}


def main(arguments: list[str]) -> int:
    *options, case, our_path, their_path = arguments
    read, measure, theory = CASES[case]
    ours, theirs = read(Path(our_path)), read(Path(their_path))
    worst = max(difference(ours[name], theirs[name]) for name in theirs)
    count = sum(map(len, theirs.values()))
    found = measure(ours)
    print(f"{case}: {count} values differ from mpirun's by at most {worst:.1e}")
    if options == ["--unsteady"]:
        return 0 if worst <= AGREEMENT else 1
    print(f"{case}: {measure.__name__} is {found:.4f}, and {theory} in theory")
    return 0 if worst <= AGREEMENT and abs(found / theory - 1) <= ACCURACY else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
