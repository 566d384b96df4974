"""Users' compiled maximisers and violations, and the errors that name them when they fail."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from scipy import sparse

import ucrlopt as uo
import verification as vf
from tests.sets.user_sets import Contaminated

P, U, COIN = np.array([0.2, 0.5, 0.3, 0.0]), np.array([3.0, -1.0, 2.0, 4.0]), np.array([0.5, 0.5])


def near(value):
    return pytest.approx(value, abs=1e-6)


@pytest.mark.slow
def test_a_users_compiled_maximiser():
    best = Contaminated(P, 0.1).maximize(U)
    assert best.argmax == near([0.18, 0.45, 0.27, 0.1])
    assert best.upper_bound == pytest.approx(0.9 * P @ U + 0.4, abs=1e-14)


def test_a_compiled_maximiser_that_gives_no_distribution_is_refused():
    class Idle(Contaminated):
        @staticmethod
        def maximizer(vectors, scalars, u, q):
            return 0.0

    with pytest.raises(uo.InputError, match=r"Idle.*not a distribution"):
        Idle(P, 0.1).maximize(U)


class Looking(uo.Ball):
    """The centre alone, whose methods check what they are shown."""

    sparse = True

    def constraints(self, q):
        return [q == self.center]

    @staticmethod
    def maximizer(vectors, scalars, u, q, states, shared):
        for place in range(len(u)):
            q[place] = shared[0, states[place]]
        return np.nan

    @staticmethod
    def violation(vectors, scalars, q, states, shared):
        worst = 0.0
        for place in range(len(q)):
            worst = max(worst, abs(q[place] - shared[0, states[place]]))
        return worst


@pytest.mark.slow
def test_a_compiled_set_sees_its_states_and_a_shared_matrix():
    center = [0, 0, 0.25, 0, 0.75]
    for shape in Looking(center, 0, [center]), Looking.batch([center], 0, shared=[center])[0]:
        assert shape.maximize([0, 9, 1, 0, 2]).argmax.tolist() == center
        assert shape.contains(center)
        assert not shape.contains([0, 0, 0.75, 0, 0.25])


@pytest.mark.slow
def test_a_compiled_maximiser_follows_a_number_that_it_reads():
    cap = 0.25

    class Capped(uo.Ball):
        def constraints(self, q):
            return [q[1] <= cap]

        @staticmethod
        def maximizer(vectors, scalars, u, q):
            q[1] = cap if u[1] > u[0] else 0.0
            q[0] = 1 - q[1]
            return q[0] * u[0] + q[1] * u[1]

    capped = Capped(COIN, 0)
    assert capped.maximize([0, 1]).upper_bound == near(0.25)
    cap = 0.75
    assert capped.maximize([0, 1]).upper_bound == near(0.75)


class Point(uo.Ball):
    """Only the centre."""

    def constraints(self, q):
        return [q == self.center]

    @staticmethod
    def maximizer(vectors, scalars, u, q):
        for state in range(len(q)):
            q[state] = vectors[0, state]
        return np.nan


class Dividing(Point):
    @staticmethod
    @numba.njit
    def violation(vectors, scalars, q):
        return abs(q[0] - vectors[0, 0]) / scalars[0]


class Undefined(Point):
    @staticmethod
    def violation(vectors, scalars, q):
        return np.nan


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "cause"), [(Dividing, "ZeroDivisionError"), (Undefined, "NaN")])
def test_a_violation_that_fails_is_an_error_and_not_inside(shape, cause):
    message = f"{shape.__name__}.violation.*{cause}"
    with pytest.raises(uo.InputError, match=message):
        shape([0.5, 0.5], 0).contains([1, 0])
    with pytest.raises(uo.InputError, match=message):
        shape.batch([[0.5, 0.5]], 0).contains([1, 0])
    with pytest.raises(uo.InputError, match=message):
        vf.check_coverage(lambda counts, delta: shape(counts / counts.sum(), 0), [0.5, 0.5])


@pytest.mark.slow
def test_what_a_maximiser_raises_is_not_swallowed():
    class Raising(Point):
        @staticmethod
        def maximizer(vectors, scalars, u, q):
            q[0] = 1.0
            if scalars[0] == 0:
                raise ArithmeticError("the root was lost")
            return 0.0

    with pytest.raises(uo.InputError, match=r"Raising.*the root was lost"):
        Raising([1, 0], 0).maximize([0, 1])


def test_a_maximiser_that_numba_cannot_compile_shows_its_message():
    class Foreign(Point):
        @staticmethod
        def maximizer(vectors, scalars, u, q):
            return sparse.csr_array(vectors).sum()

    with pytest.raises(uo.InputError, match=r"(?s)numba cannot compile Foreign.maximizer.*csr_array"):
        Foreign([1, 0], 0).maximize([0, 1])


def test_a_maximiser_that_is_not_static_is_told_so():
    class Bound(Point):
        def maximizer(self, vectors, scalars, u, q):
            return 0.0

    with pytest.raises(uo.InputError, match="static method"):
        Bound([1, 0], 0).maximize([0, 1])


@pytest.mark.slow
def test_everything_runs_with_the_compiler_switched_off():
    program = """if True:
        import ucrlopt as uo, verification as vf
        for make in vf.SHAPES.values():
            for radius in 0, 0.1:
                shape = make(uo.L1Ball([0.5, 0.5, 0], 0).center, radius)
                best = shape.maximize([0, 1, 2])
                assert shape.contains(best.argmax) and best.upper_bound - best.value < 1e-12
        assert abs(uo.solve(uo.load("riverswim:6")).gain - 32768 / 37449) < 1e-12
        for agent in "ucrl2", "kl-ucrl", "ucrl3", "tucrl", "mix-ucrl", "psrl":
            print(uo.run(uo.load("riverswim:3"), agent, horizon=300).regret)
    """
    shown = [
        subprocess.run(
            [sys.executable, "-W", "error::RuntimeWarning", "-c", program],
            env=os.environ | {"NUMBA_DISABLE_JIT": setting},
            capture_output=True,
            text=True,
        )
        for setting in "10"
    ]
    assert [process.stderr for process in shown] == ["", ""]
    interpreted, compiled = (np.array(process.stdout.split(), float) for process in shown)
    assert interpreted == pytest.approx(compiled)
