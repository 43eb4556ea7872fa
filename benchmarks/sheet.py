"""One run's options, and the Markdown tables that it prints."""

import traceback
from dataclasses import dataclass, field


@dataclass
class Sheet:
    scale: float = 1.0
    only: str = ""
    picture: str | None = None
    failures: list[str] = field(default_factory=list)

    def size(self, full, least=1):
        return max(round(full * self.scale), least)

    def table(self, title, header, rows, measure):
        """For each ``name: item``, print ``measure(item)``. A failure spoils only its own row."""
        rows = {name: item for name, item in rows.items() if self.only.lower() in name.lower()}
        if rows:
            heading(title, header)
        for name, item in rows.items():
            try:
                cells = measure(item)
            except Exception as error:
                traceback.print_exc()
                self.failures.append(name)
                cells = [f"failed: {type(error).__name__}"]
            line([name, *cells])


def heading(title, header):
    print(f"\n### {title}\n")
    line(header)
    print("|" + "---|" * len(header))


def line(cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def against(ratio, bound, is_floor=True):
    """The cell for a requirement on a ratio."""
    is_met = ratio >= bound if is_floor else ratio <= bound
    return f"{'≥' if is_floor else '≤'} {bound:g}×" + ("" if is_met else " **missed**")
