"""The bar that a long solve shows."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(progress: bool | None) -> Iterator[Callable[[float], None] | None]:
    if progress is False or (progress is None and not (sys.stderr and sys.stderr.isatty())):
        yield None
        return
    from tqdm import tqdm

    with tqdm(desc="Solving", unit=" steps", delay=0 if progress else 2, leave=False) as bar:

        def watch(residual: float) -> None:
            bar.set_postfix_str(f"residual {residual:.1e}", refresh=False)
            bar.update()

        yield watch
