"""Print the benchmarks as Markdown tables. Run from the checkout, on an idle Linux machine."""

import argparse
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

from .sheet import Sheet

# Each is imported when it runs, so a section needs only its own peers.
SECTIONS = {
    "peers": "peers:peers",
    "variants": "peers:variants",
    "scaling": "scaling:scaling",
    "conic": "conic:conic",
    "census": "census:census",
    "verdicts": "verdicts:verdicts",
    "calls": "calls:calls",
    "dask": "cluster:cluster",
}
PICTURE = Path(__file__).parents[1] / "docs" / "pictures" / "speed.png"


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of rows")
    parser.add_argument("--only", default="", metavar="TEXT", help="the rows whose names have it")
    parser.add_argument("--picture", help="the peers' chart; at full scale, the one in the docs")
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    if not options.scale > 0:
        parser.error(f"--scale must be positive; got {options.scale}")
    picture = options.picture or (PICTURE if options.scale == 1 else None)
    sheet = Sheet(options.scale, options.only, picture)
    libraries = ", ".join(f"{n} {version(n)}" for n in ("numpy", "scipy", "cvxpy", "scikit-learn"))
    machine = f"{os.cpu_count()} {platform.machine()} cores"
    print(f"{machine}, Python {platform.python_version()}, {libraries}.", flush=True)
    for name in options.sections or SECTIONS:
        resolve_name(f"{__package__}.{SECTIONS[name]}")(sheet)
    if sheet.failures:
        sys.exit(f"Failed: {'; '.join(sheet.failures)}")


if __name__ == "__main__":
    main()
