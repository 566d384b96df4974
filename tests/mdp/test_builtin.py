import numpy as np
import pytest

import ucrlopt as uo
from tests.exact import reference

# Gain, bias span, diameter, largest variance, root of the total variance. Solved in 40-digit arithmetic, the
# two grids' gains are 0.046833194969144356 and 0.074869363906956234.
TABLE = """
riverswim:6            0.875003337873   12.142914   13.877563  2.0466  3.0757
ergodic-riverswim:6    0.428622433799   6.3103243   14.722338  0.6322  1.8253
ergodic-riverswim:12   0.428571429005   14.880952   34.722222  0.6327  2.7764
ergodic-riverswim:20   0.428571428571   26.309524   61.388889  0.6327  3.6804
ergodic-riverswim:40   0.428571428571   54.880952   128.05556  0.6327  5.3044
ergodic-riverswim:100  0.428571428571   140.59524   328.05556  0.6327  8.4801
three-state:0.005      0.666666666667   1.0050251   200.00000  0.0050
two-room               0.0468331949691  0.94316681  21.138852  0.0045  0.5239
four-room              0.0748693639070  0.91513064  12.223032  0.0088  0.4882
"""


@pytest.mark.parametrize("row", TABLE.strip().splitlines(), ids=lambda row: row.split()[0])
def test_known_figures_to_their_last_digit(row):
    name, *figures = row.split()
    mdp = uo.load(name)
    solution = uo.solve(mdp)
    variances = solution.variances
    found = solution.gain, solution.bias_span, uo.diameter(mdp), variances.max(), np.sqrt(variances.sum())
    assert [f"{x:.{len(text.split('.')[1])}f}" for x, text in zip(found, figures, strict=False)] == figures


def test_riverswim_options():
    mdp = uo.load("riverswim:3,right=0.3,small=0.1,large=5")
    np.testing.assert_allclose(
        reference.dense(mdp)[:, 1], [[0.7, 0.3, 0], [0.05, 0.65, 0.3], [0, 0.05, 0.95]]
    )
    assert mdp.rewards.tolist() == [[0.1, 0], [0, 0], [0, 5]]
    assert (mdp.reward_range, mdp.name) == ((0, 5), "riverswim:3,right=0.3,small=0.1,large=5")


@pytest.mark.parametrize("successors", [1, 3, 12])
def test_garnet_has_its_successors_and_follows_its_seed(successors):
    mdp, again, other = (uo.load(f"garnet:12,3,{successors},{seed}") for seed in (0, 0, 1))
    assert set(np.diff(mdp.transitions.indptr)) == {successors}
    assert mdp.reward_distribution == "bernoulli"
    reference.assert_same_model(mdp, again)
    assert (mdp.transitions != other.transitions).nnz


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("riverswim:1e12", "to 5,000,000"),
        ("riverswim:2.5", "whole number"),
        ("riverswim:6,right=2", "right must be"),
        ("riverswim:6,stay=0.1", "sum to 1"),
        ("riverswim:6,large=nan", "large must be"),
        ("riverswim:6,rigth=0.3", "Did you mean 'right'"),
        ("riverswin:6", "Did you mean 'riverswim'"),
        ("three-state:often", "epsilon must be"),
        ("garnet:1e6,1000,5", "at most 100,000,000"),
        ("garnet:3,2,4", "successors"),
        ("absent.csv", "absent.csv: No such file"),
        (6, "a name, a path or an MDP"),
    ],
)
def test_bad_names(spec, cause):
    with pytest.raises(uo.InputError, match=cause):
        uo.load(spec)


@pytest.mark.parametrize("arrival", [0.3, 0.5, 0.7])
def test_a_queue_earns_what_its_best_threshold_does(arrival):
    def earned(threshold):
        shares = (arrival / (1 - arrival)) ** np.arange(threshold + 1)
        shares /= shares.sum()
        return arrival * (1 - shares[-1]) - 0.02 * shares @ np.arange(threshold + 1)

    gain = uo.solve(uo.load(f"queue:30,arrival={arrival}")).gain
    assert gain == pytest.approx(max(map(earned, range(30))), abs=1e-13)


def test_a_queue_with_two_lines():
    mdp = uo.load("queue:3,2")
    row = mdp.transitions[[5 * 3 + 1]]  # Lines of 1 and 2 jobs, and the arrival goes to the first.
    assert dict(zip(row.indices, row.data, strict=True)) == {2: 0.25, 4: 0.25, 8: 0.5}
    assert mdp.available[5].tolist() == [True, True, False]
    assert mdp.rewards[5, 1] == pytest.approx(0.5 - 3 * 0.02)


def test_a_shop_fills_its_shelf_when_it_is_empty():
    # Under that policy the stock has the law (27, 28, 24, 9)/88, and earns (-5, 5, 6, 5).
    solution = uo.solve(uo.load("inventory"))
    assert solution.policy.tolist() == [3, 0, 0, 0]
    assert solution.gain == pytest.approx(97 / 44)
