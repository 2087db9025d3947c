"""Prints an SU2 mesh of a duct whose floor turns up by 10 degrees."""

import math

COLUMNS, ROWS = 60, 40
LENGTH, CORNER = 1.5, 0.5
SLOPE = math.tan(math.radians(10))
LINE, QUADRILATERAL = 3, 9


def point(i: int, j: int) -> int:
    return j * (COLUMNS + 1) + i


def print_cells() -> None:
    print(f"NELEM= {COLUMNS * ROWS}")
    for j in range(ROWS):
        for i in range(COLUMNS):
            below = point(i, j), point(i + 1, j)
            above = point(i + 1, j + 1), point(i, j + 1)
            print(QUADRILATERAL, *below, *above)


def print_points() -> None:
    print(f"NPOIN= {(COLUMNS + 1) * (ROWS + 1)}")
    for j in range(ROWS + 1):
        for i in range(COLUMNS + 1):
            x = LENGTH * i / COLUMNS
            floor = max(0.0, x - CORNER) * SLOPE
            print(x, floor + (1 - floor) * j / ROWS)


def print_markers() -> None:
    markers = {
        "floor": [point(i, 0) for i in range(COLUMNS + 1)],
        "top": [point(i, ROWS) for i in range(COLUMNS + 1)],
        "inlet": [point(0, j) for j in range(ROWS + 1)],
        "outlet": [point(COLUMNS, j) for j in range(ROWS + 1)],
    }
    print(f"NMARK= {len(markers)}")
    for name, points in markers.items():
        print(f"MARKER_TAG= {name}\nMARKER_ELEMS= {len(points) - 1}")
        for ends in zip(points, points[1:]):
            print(LINE, *ends)


if __name__ == "__main__":
    print("NDIME= 2")
    print_cells()
    print_points()
    print_markers()
