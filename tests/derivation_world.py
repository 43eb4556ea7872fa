"""What each symbol of a derivation means, worked out apart from the package."""

import numpy as np
from scipy import optimize, special

from tests.formula_reader import Reader


def cube(values):
    """Values by x, or by x and y, on the axes (i, x, y)."""
    values = np.asarray(values, float)
    return values.reshape(1, len(values), -1)


class World:
    """The meaning of every symbol at one P and w, from a case's own arrays."""

    def __init__(self, case, w, p=None, kept=True, signs=None):
        self.case, self.w = case, np.reshape(w, (-1, 1, 1))
        self.axis = 1 if case.mass is None else 2
        self.mass = case.dx if case.mass is None else cube(case.mass)
        self.q = 1.0 if case.prior is None else cube(case.prior)
        self.support = np.ones_like(case.f[:1], bool) & (self.q > 0) & case.available & kept
        self.tilt, self.least = self.prices()
        self.score = (self.w * case.f).sum(axis=0, keepdims=True) + self.tilt
        self.log_z, self.closed = self.normalised()
        self.p = self.closed if p is None else p
        signs = self.w if signs is None else np.reshape(signs, (-1, 1, 1))
        inside = np.clip(0, case.lower, case.upper)
        self.b = np.where(signs > 0, case.lower, np.where(signs < 0, case.upper, inside))

    def prices(self):
        """t and m(t), for the cap of 0.3 on each probability."""
        if not self.case.subject_to:
            return 0.0, 0.0
        tilt = -self.case.solution.raw_duals["cap"]
        return cube(tilt), optimize.linprog(tilt, None, None, np.ones((1, 6)), [1], (0, 0.3)).fun

    def normalised(self):
        score = np.where(self.support, self.score, -np.inf)
        if bounds := self.case.problem.ratio_bounds:

            def law(level):
                return self.q * np.clip(np.exp(score - level), *bounds)

            level = optimize.brentq(lambda level: law(level).sum() - 1, -30, 30, xtol=1e-14)
            return level, law(level)
        log_z = special.logsumexp(score, self.axis, self.q * self.case.dx, keepdims=True)
        return log_z, self.q * np.exp(score - log_z)

    def expectation(self, p):
        return lambda g: (self.mass * p * g).sum(axis=(1, 2), keepdims=True)

    def divergence(self, p):
        return (self.mass * special.rel_entr(p, self.q)).sum()

    def objective(self):
        case, moments = self.case, self.expectation(self.p)(self.case.f)
        miss, soft = np.clip(moments, case.lower, case.upper) - moments, case.softness > 0
        return self.divergence(self.p) + (miss[soft] ** 2 / case.softness[soft]).sum() / 2

    def lagrangian(self, p):
        case, mean = self.case, self.expectation(p)
        fines = self.w * (self.b - mean(case.f)) - case.softness * self.w**2 / 2
        return self.divergence(p) + fines.sum() + self.least - mean(self.tilt).item()

    def reader(self, **changes):
        case, w, f = self.case, self.w, self.case.f
        given, cell = ("(x)", "(x)") if case.mass is None else (r"(y \mid x)", "(x, y)")
        nu = (self.log_z - 1) * (1 if case.mass is None else self.mass)
        with np.errstate(over="ignore"):
            z = np.exp(self.log_z)
        psi = self.lagrangian(self.closed)
        symbols = {
            "w": w, "w_i": w, "b_i": self.b, "l_i": case.lower, "u_i": case.upper,
            "s_i": case.softness, "q(x)": self.q, "f_i": f, f"f_i{cell}": f, f"f{cell}": f,
            "t": self.tilt, "t(x)": self.tilt, "m(t)": self.least, f"1_S{cell}": self.support,
            f"P{given}": self.p, f"P_w{given}": self.closed, rf"P^\star{given}": self.p,
            "E_P": self.expectation(self.p), "E_{P_w}": self.expectation(self.closed),
            r"E_{P^\star}": self.expectation(self.p), r"\tilde{P}(x)": self.mass,
            "H(P)": -self.divergence(self.p), r"D(P \Vert q)": self.divergence(self.p),
            "F(P)": self.objective(), r"F(P^\star)": self.objective(), r"\nu": nu, r"\nu_x": nu,
            "Z_w": z, "Z_w(x)": z, r"\log Z_w": self.log_z, r"\log Z_w(x)": self.log_z,
            "G_w": (w * self.b).sum() - psi,
        }  # fmt: skip
        for duals in ("w", "w, t"):
            symbols |= dict.fromkeys(
                [f"L(P, {duals})", rf"L(P, {duals}, \nu)"], self.lagrangian(self.p)
            )
            lowest = [rf"\psi({duals})", rf"\min_P L(P, {duals})", f"L(P_w, {duals})"]
            symbols |= dict.fromkeys(lowest, psi)
        for j in range(len(f)):
            symbols |= {f"w_{j + 1}": w[j], f"f_{j + 1}": f[j : j + 1]}
            symbols[f"f_{j + 1}{cell}"] = f[j : j + 1]
        symbols |= self.of_data() | self.of_labels() | case.extra | changes
        return Reader(symbols, self.support, case.softness > 0, case.dx)

    def of_data(self):
        if self.case.data is None:
            return {}
        data, w = cube(self.case.data), self.w * self.case.extra.get("penalised", 1)
        return {
            r"E_{\tilde{P}}": lambda g: np.nansum(data * g, axis=(1, 2), keepdims=True),
            r"\ell(w)": special.xlogy(data, self.closed).sum(),
            r"\Vert w \Vert_1": abs(w).sum(),
            r"\Vert w \Vert": np.linalg.norm(w),
        }

    def of_labels(self):
        if self.case.mass is None:
            return {}
        f, closed = self.case.f, self.closed
        difference = f[..., 1:2] - f[..., :1]
        symbols = {
            "z(x)": self.score[..., 1:2] - self.score[..., :1],
            r"P_w(y_1 \mid x)": closed[..., 1:2],
            "f_i(x, y_0)": f[..., :1],
            "f_i(x, y_1)": f[..., 1:2],
            "d_i(x)": difference,
        } | {f"d_{j + 1}(x)": difference[j : j + 1] for j in range(len(f))}
        if "x" in self.case.extra:
            v = self.w.reshape(-1, len(self.case.extra["x"]))
            v = np.pad(v, [(f.shape[2] - len(v), 0), (0, 0)]).T[:, None, :]
            symbols |= {"v_y": v, "v_k": v}
        return symbols


def anywhere(case, seed=0):
    """At a P that is only normalised, and weights that only have the signs their bounds allow."""
    rng = np.random.default_rng(seed)
    w = rng.normal(size=case.lower.shape) / 2
    w = np.where(np.isinf(np.where(w > 0, case.lower, case.upper)), -w, w)
    if case.nodes is not None:
        w = (case.solution.finite_weights.to_numpy() - 0.01) * rng.uniform(0.9, 1.1, len(w))
    world = World(case, w)
    p = rng.exponential(size=world.support.shape) * world.support
    p *= 1 if case.nodes is None else world.closed
    p /= (p * case.dx).sum(axis=world.axis, keepdims=True)
    return World(case, w, 0.97 * world.q + 0.03 * p if case.problem.ratio_bounds else p)


def at_the_optimum(case):
    solution = case.solution
    p = cube(solution.probabilities if case.nodes is None else solution.pdf(case.nodes))
    if solution.status == "optimal":
        return World(case, solution.weights.to_numpy(), p)
    return World(case, solution.finite_weights.to_numpy(), p, p > 0, solution.weights.to_numpy())
