"""The published radii, as their papers write them: in S, A and the whole run's δ, at 40 digits."""

from mpmath import mp

mp = mp.clone()
mp.dps = 40
log, sqrt, HALF, ETA = mp.log, mp.sqrt, mp.mpf("0.5"), mp.mpf("1.12")


class Published:
    """A method for each formula, for a pair with n visits at step t. v is a variance."""

    def __init__(self, S, A, delta, n, t):
        self.S, self.A, self.delta, self.n, self.t = map(mp.mpf, (S, A, delta, n, t))
        self.d = self.delta / (2 * S * A)
        self.small_d = self.delta / (S * A * (3 + 3 * S))
        self.ell = ETA * log(log(ETA * n) * log(ETA**2 * n) / (log(ETA) ** 2 * self.small_d))
        self.lam = log(max(2, t))

    def ucrl2(self):
        return sqrt(14 * self.S * log(2 * self.A * self.t / self.delta) / self.n)

    def ucrl2_rewards(self, v):
        return sqrt(7 * log(2 * self.S * self.A * self.t / self.delta) / (2 * self.n))

    def laplace(self):
        return sqrt(2 * (1 + 1 / self.n) * log(sqrt(self.n + 1) * (2**self.S - 2) / self.d) / self.n)

    def laplace_rewards(self, v):
        return sqrt((1 + 1 / self.n) * log(2 * sqrt(self.n + 1) / self.d) / (2 * self.n))

    def peeled(self, v):
        return sqrt(2 * v * self.ell / self.n) + 7 * self.ell / (3 * self.n)

    def ucrl2b(self, v):
        b = log(6 * self.S * self.A * self.n / self.delta)
        return 2 * sqrt(v * b / self.n) + 6 * b / self.n

    def tucrl(self, v, shrink=1):
        b = log(2 * self.S * self.A * self.t / self.delta)
        return sqrt(shrink) * sqrt(14 * v * b / self.n) + shrink * 49 * b / (3 * max(1, self.n - 1))

    def kl_ucrl(self):
        B = log(2 * mp.e * self.S**2 * self.A * self.lam / self.delta)
        G = B + 1 / self.lam
        return self.S * (B + (1 + 1 / G) * log(G)) / self.n

    def kl_at_all_n(self):
        """The radius that docs/explanation/coverage-proofs.md proves."""
        epochs = log(ETA * self.n) * log(ETA**2 * self.n) / log(ETA) ** 2
        return ETA * log(10 ** (self.S - 1) * epochs / self.d) / (mp.mpf("0.9") * self.n)

    def kl_ucrl_rewards(self, v):
        return sqrt(log(4 * self.S * self.A * self.lam / self.delta) / (mp.mpf("1.99") * self.n))

    def jonsson(self):
        return (log(1 / self.d) + (self.S - 1) * log(mp.e * (1 + self.n / (self.S - 1)))) / self.n

    def ucrl3_rewards(self, v):
        hoeffding = sqrt((1 + 1 / self.n) * log(sqrt(self.n + 1) / self.small_d) / (2 * self.n))
        return min(hoeffding, self.peeled(v))

    def ucrl3_interval(self, successes):
        """The ends of the q that meet all three inequalities, by bisection."""
        n, p = self.n, successes / self.n
        beta = sqrt(2 * (1 + 1 / n) * log(2 * sqrt(n + 1) / self.small_d) / n)

        def holds(q):
            g = HALF / 2 if q == HALF else 0 if q in (0, 1) else (HALF - q) / log(1 / q - 1)
            return (
                abs(p - q) <= sqrt(2 * q * (1 - q) * self.ell / n) + self.ell / (3 * n)
                and p - q <= beta * sqrt(g if q < HALF else q * (1 - q))
                and q - p <= beta * sqrt(g)
            )

        def end(outside):
            inside = p
            for _ in range(90):
                middle = (inside + outside) / 2
                inside, outside = (middle, outside) if holds(middle) else (inside, middle)
            return inside

        return end(mp.zero), end(mp.one)
