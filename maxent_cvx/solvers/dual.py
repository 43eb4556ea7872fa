"""The dual route, and with it every verdict.

Newton's method goes first, and a certificate ends the matter. Only where none holds are faces
looked for: by single features, then in the diverging weights, and last by linear program.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import Array
from ..core.certificate import Certificate, certify, certify_by_witness, tightened_by_data
from ..core.dependence import DENSE_LIMIT
from ..core.errors import Undecided
from ..core.exponential import State
from ..core.faces import Face
from ..core.program import Program
from ..core.ranges import focused
from .answer import Answer, assemble
from .conflicts import hull
from .facial import Chain, exposed_face, peel, separating_face
from .newton import Effort, Fit, Iterate, maximise
from .projection import projected_face

WIDE = 500  # features, past which a face is first looked for by projection
STEEP = 30  # nats of log prior, past which Newton's method may need to be led in


def solve_dual(program: Program, effort: Effort) -> Answer:
    """Raises ``Refuted`` where the constraints conflict."""
    chain, fit, certificate = _decide(program, effort)
    return finish(chain, fit, certificate, effort)


def finish(chain: Chain, fit: Fit, certificate: Certificate | None, effort: Effort) -> Answer:
    """Verify, with a few tighter steps if a check is narrowly missed."""
    answer = assemble(chain, fit, certificate, effort.tol)
    for tighter in (1e-2, 1e-4):
        if not answer.failures:
            break
        polish = replace(
            effort, tol=effort.tol * tighter, max_iterations=min(effort.max_iterations, 100)
        )
        fit = _after(fit.history, maximise(chain.program, polish, answer.state.w))
        if certificate:
            certificate = _holding(certify(chain.program, fit.state)) or certificate
            certificate = tightened_by_data(chain.program, fit.state, certificate)
        answer = assemble(chain, fit, certificate, effort.tol)
    return answer


def attempt(
    program: Program, effort: Effort, start: Array | None = None
) -> tuple[Fit, Certificate | None]:
    """A Newton run that ends early if the weights look set to diverge."""
    # A loose tol does not loosen the proof, which needs a small residual of its own.
    for tol in sorted({effort.tol, min(effort.tol, 1e-8)}, reverse=True):
        fit = maximise(program, replace(effort, tol=tol), start, _divergence_test(program))
        if not fit.converged:
            break
        if certificate := _holding(certify(program, fit.state, effort.tol / 2)):
            return fit, certificate
        start = fit.state.w
    return fit, None


def _after(earlier: Sequence[Iterate], fit: Fit) -> Fit:
    """A fit that went on from the last of these iterates, with them in its history."""
    return fit._replace(history=[*earlier, *fit.history[bool(earlier) :]])


def _holding(certificate: Certificate) -> Certificate | None:
    return certificate if certificate.holds else None


def _divergence_test(program: Program) -> Callable[[State, list[float]], bool]:
    ceiling = program.prior_span + np.log(program.labels or program.length) + 1
    is_small = program.blocks.work < 200_000
    streak = 25 if is_small else 12 if program.labels else 4
    # An l1 penalty, which makes a conditional model's features bounds, keeps their weights finite.
    may_diverge = program.is_mostly_hard and (
        not program.labels or 2 * program.equal.sum() > program.count
    )

    def give_up(state: State, decrements: list[float]) -> bool:
        value = program.dual(state.w, state.log_partition)
        if len(decrements) > 60 or (value > ceiling and program.hard.all()):
            return True
        if program.labels and value > -0.02 and separating_face(program, state.w):
            return True
        # On the way to a face, each step leaves about 1/e of the mass that is off it.
        recent = np.array(decrements[-streak - 1 :])
        is_linear = len(recent) > streak and (recent[1:] > 0.4 * recent[:-1]).all()
        return bool(is_linear and may_diverge and recent[-1] ** 2 < 1e-3 * abs(value))

    return give_up


def _decide(
    program: Program, effort: Effort, narrow: bool = True
) -> tuple[Chain, Fit, Certificate | None]:
    chain = Chain((program,))
    may_peel = not program.ratio_bounds or not program.ratio_bounds[0]
    has_zero_target = (program.hard & (program.target_size == 0)).any()
    is_cheap = program.blocks.work < 200_000 or program.blocks.template.is_sparse
    if may_peel and has_zero_target and is_cheap:
        chain = peel(chain)
    fit, certificate = attempt(chain.program, effort)
    if certificate:
        if program.labels and certificate.reach > 1e-6:
            focused(program)  # raises if rounding has lost the data's moments
        return chain, fit, certificate
    if narrow and (narrower := focused(program)) is not program:
        return _decide(narrower, effort, narrow=False)
    if program.ratio_bounds:
        return _within_ratio_bounds(chain, effort)
    if program.prior_span > STEEP:
        return _from_flat_prior(program, effort)
    chain.reject_if_refuted(fit.state.w * program.hard)
    smaller = peel(chain)
    smaller = smaller.then(separating_face(smaller.program, fit.state.w))
    if smaller is not chain:
        chain = smaller
        fit, certificate = attempt(chain.program, effort)
        if certificate:
            return chain, fit, certificate
    # Projections may take a few cells at a time, so where the linear program can, it takes over.
    most_faces = len(chain.faces) + 3 if program.count <= DENSE_LIMIT else np.inf
    while program.count > WIDE and len(chain.faces) < most_faces:
        if not fit.converged:
            longer = replace(effort, max_iterations=min(effort.max_iterations, 60))
            fit = _after(fit.history, maximise(chain.program, longer, fit.state.w))
            if fit.converged and (certificate := _holding(certify(chain.program, fit.state))):
                return chain, fit, certificate
        smaller = chain.then(projected_face(chain.program, fit.state) if fit.converged else None)
        if smaller is chain:
            break
        chain = peel(smaller)
        fit, certificate = attempt(chain.program, effort)
        if certificate:
            return chain, fit, certificate
    return _by_linear_program(chain, effort, fit)


def _by_linear_program(
    chain: Chain, effort: Effort, rough: Fit
) -> tuple[Chain, Fit, Certificate | None]:
    start: Array | None = rough.state.w
    earlier = rough.history
    try:
        while (smaller := chain.then(exposed_face(chain, rough.state.w))) is not chain:
            chain, start, earlier = peel(smaller), None, []
    except Undecided:
        # The program is hardest just inside a face, where a certificate can do without it.
        brief = replace(effort, max_iterations=min(effort.max_iterations, 200))
        fit, certificate = _patiently(chain.program, brief, start, earlier)
        if not certificate:
            raise
        return chain, fit, certificate
    return chain, *_patiently(chain.program, effort, start, earlier)


def _patiently(
    program: Program, effort: Effort, start: Array | None, earlier: Sequence[Iterate] = ()
) -> tuple[Fit, Certificate | None]:
    """With no watch for diverging weights."""
    fit = _after(earlier, maximise(program, effort, start))
    if not fit.converged and start is not None:
        fit = maximise(program, effort)
    return fit, _holding(certify(program, fit.state))


def _from_flat_prior(program: Program, effort: Effort) -> tuple[Chain, Fit, Certificate | None]:
    """The verdict depends only on where the prior is zero. Take it there, then steepen."""
    flat, witness, _ = _decide(program.tempered(0.0), effort)
    chain = Chain((program,))
    for face in flat.faces:
        chain = chain.then(face)
    power, base = 4 / program.prior_span, witness.state.w
    start = base
    while power < 1:
        stage = replace(effort, tol=1e-6, max_iterations=min(effort.max_iterations, 60))
        w = maximise(chain.program.tempered(power), stage, start).state.w
        growth = min(2.0, 1 / power)
        # Far along, the weights grow in proportion to the power.
        start = np.where(program.equal, base + growth * (w - base), growth * w)
        power = min(2 * power, 1.0)
    fit, certificate = _patiently(chain.program, effort, start)
    if not certificate and fit.converged:
        fit = maximise(chain.program, replace(effort, tol=1e-14, max_iterations=20), fit.state.w)
        found = certify_by_witness(chain.program, fit.state, flat.program, witness.state)
        certificate = _holding(found) if found.distance <= effort.tol**0.25 else None
    return chain, fit, certificate


def _within_ratio_bounds(chain: Chain, effort: Effort) -> tuple[Chain, Fit, Certificate | None]:
    """Take the verdict from the hull. Only a lower bound of zero lets weights diverge."""
    assert chain.program.ratio_bounds
    while True:
        faces = _decide(hull(chain.program), replace(effort, tol=1e-6))[0].faces
        if not faces or chain.program.ratio_bounds[0] > 0:
            break
        direction, level = faces[0].direction[:-1], -faces[0].direction[-1]
        smaller = chain.then(Face(direction, faces[0].width, level, faces[0].deficit))
        if smaller is chain:
            break
        chain = smaller
    return chain, *_patiently(chain.program, effort, None)
