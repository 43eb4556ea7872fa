"""Each lesson's exercise is marked rightly, and its pictures come from its own code."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from docs.pictures import draw

DOCS = Path(__file__).parent.parent / "docs"
LESSONS = sorted(DOCS.glob("course/0*.md"))
ASKS_FOR = ["probabilities"] * 2 + ["weights"] * 6 + ["probabilities"]


@pytest.mark.parametrize(
    ("lesson", "part"), list(zip(LESSONS, ASKS_FOR, strict=True)), ids=[p.stem for p in LESSONS]
)
def test_a_lesson_draws_its_picture_and_marks_its_exercise(lesson, part, scratch):
    names = draw.draw_page(lesson, scratch)
    (picture,) = scratch.iterdir()
    assert Image.open(picture).size == Image.open(DOCS / "pictures" / picture.name).size
    assert len(Image.open(picture).getcolors(10**6)) > 20  # not blank

    def passes(values):
        return names["exercise"].verify(**{part: values}).ok

    answer, guess = np.array(names["answer"]), np.array(names["guess"])
    assert passes(answer)
    assert not passes(guess)
    assert not passes(0.9 * answer + 0.1 * guess)
    assert f"({lesson.name})" in (DOCS / "course" / "README.md").read_text(encoding="utf-8")


def test_the_readme_picture_is_wide_and_short(scratch):
    draw.draw_die(scratch)
    width, height = Image.open(scratch / "die.png").size
    assert width > 3 * height
