import copy
import pickle

import numpy as np
import pytest

import ucrlopt as uo
from ucrlopt.experiments.fingerprints import model_fingerprint
from ucrlopt.mdp.state_labels import state_mask

RING = np.roll(np.eye(3), 1, axis=1)[:, None]
REWARDS = [[0], [-1], [-2]]
NAMES = ("dock", "hall", "lab")
LABELS = {"goal": np.array([False, False, True]), "Wet floor": np.array([False, True, False])}


def found(states, model_states=range(3), labels=LABELS):
    return np.flatnonzero(state_mask(states, model_states, labels, "goal")).tolist()


@pytest.mark.parametrize(
    ("states", "model_states", "indices"),
    [
        ("goal", range(3), [2]),
        (["goal", "Wet floor"], range(3), [1, 2]),
        (["goal", 0], range(3), [0, 2]),
        ([True, False, True], range(3), [0, 2]),
        (np.array([False, True, False]), NAMES, [1]),
        (0, range(3), [0]),
        (np.int8(2), range(3), [2]),
        (np.array(2), range(3), [2]),
        ("2", range(3), [2]),
        ([0, 1], range(3), [0, 1]),
        (np.array([2.0, 0.0]), range(3), [0, 2]),
        ((state for state in (2, 2)), range(3), [2]),
        ({0, 1}, range(2), [0, 1]),
        (range(2), range(2), [0, 1]),
        (1, range(1, 2), [0]),
        ([], range(3), []),
        (np.array([]), range(3), []),
        (set(), NAMES, []),
        ("hall", NAMES, [1]),
        (np.array(["lab", "dock"]), NAMES, [0, 2]),
        ([2, "dock"], NAMES, [0, 2]),
        (1, (1, 2, 3), [0]),
        ([3, "2"], (1, 2, 3), [1, 2]),
        (1, ("1", "2", "end"), [0]),
        ((0, 1), ("(0, 0)", "(1, 0)", "(0, 1)"), [2]),
        ([(0, 0), (1, 0)], ("(0, 0)", "(1, 0)", "(0, 1)"), [0, 1]),
        ("goal", ("goal", "b", "c"), [2]),
        (["goal"], ("goal", "b", "c"), [0]),
    ],
)
def test_every_way_to_give_states(states, model_states, indices):
    assert found(states, model_states) == indices


@pytest.mark.parametrize(
    ("states", "model_states", "message"),
    [
        ("gaol", range(3), "goal: 'gaol' is not a label.*Did you mean 'goal'.*are 'goal', 'Wet floor'"),
        ("wet floor", range(3), "Did you mean 'Wet floor'"),
        (["dock", "hal"], NAMES, "'hal' is not a label or a state.*Did you mean 'hall'"),
        (3, range(3), "goal: 3 is not a state of the model, whose states are 0, 1, 2$"),
        (-1, range(3), "-1 is not a state"),
        (-1, NAMES, "-1 is not a state"),
        (99, range(20), r"8, 9, \.\.\.$"),
        (0, (1, 2, 3), "0 is not a state"),
        (0, (1, 2, "end"), "0 is not a state"),
        ([0.5], range(3), "0.5 is not a state"),
        ([np.nan], range(3), "nan is not a state"),
        ([[0, 1]], range(3), r"\[0, 1\] is not a state"),
        ([0, 0, 1], range(3), "could be a mask or a list of states"),
        (np.array([0.0, 1.0, 1.0]), NAMES, "could be a mask or a list of states"),
        ([0, 1], range(2), "could be a mask or a list of states"),
        ([True, False], range(3), r"mask of shape \(2,\), but the model has 3 states"),
        (np.ones((3, 1), bool), range(3), r"mask of shape \(3, 1\)"),
        ([True, 2], range(3), "mixes True or False with states"),
        (np.zeros((2, 2)), range(3), r"not an array of shape \(2, 2\)"),
        (True, range(3), "must be a label, a mask of the states or a list of states, not True"),
        (None, range(3), "not None"),
        ({0: False}, range(3), "must be a label"),
    ],
)
def test_a_doubtful_set_of_states_is_refused(states, model_states, message):
    with pytest.raises(uo.InputError, match=message):
        found(states, model_states)


def test_the_error_says_when_a_model_has_no_labels():
    with pytest.raises(uo.InputError, match="It has no labels, and its states are 0, 1, 2"):
        found("goal", labels={})


def test_the_mask_is_the_callers_own():
    for given in ("goal", LABELS["goal"]):
        state_mask(given, range(3), LABELS, "goal")[:] = False
    assert LABELS["goal"].any()


def test_a_model_has_no_labels_and_no_costs_by_default():
    ball = uo.L1Ball([1.0], 0)
    for model in uo.MDP(RING, REWARDS), uo.PlausibleMDP([[ball]], [[0]]):
        assert model.labels == {}
        assert model.has_costs is False


def test_labels_are_read_only():
    mask = np.array([False, True, False])
    mdp = uo.MDP(RING, REWARDS, states=NAMES, labels={"wet": mask, "goal": ["lab"], "none": []})
    mask[0] = True
    assert {name: mask.tolist() for name, mask in mdp.labels.items()} == {
        "wet": [False, True, False],
        "goal": [False, False, True],
        "none": [False, False, False],
    }
    assert repr(mdp.labels) == "<labels: 'wet' on 1 state, 'goal' on 1 state, 'none' on 0 states>"
    with pytest.raises(ValueError, match="read-only"):
        mdp.labels["goal"][0] = True
    with pytest.raises(TypeError):
        mdp.labels["new"] = mask
    with pytest.raises(AttributeError):
        uo.load_plausible(mdp).labels = {}


OPTIONS = {"labels": LABELS, "has_costs": True}


def labelled():
    return uo.MDP(RING, REWARDS, **OPTIONS)


def with_outcomes():
    return uo.MDP.from_outcomes([[[1]], [[2]], [[0]]], np.zeros((3, 1, 1)), [1], **OPTIONS)


@pytest.mark.parametrize(
    "build",
    [
        with_outcomes,
        lambda: uo.MDP.from_mdptoolbox([RING[:, 0]], REWARDS, **OPTIONS),
        lambda: uo.MDP.from_quantecon(REWARDS, RING, **OPTIONS),
        lambda: uo.load(labelled(), start=1),
        lambda: copy.deepcopy(labelled()),
        lambda: uo.load_plausible(labelled()),
        lambda: uo.load_plausible(uo.load_plausible(labelled()), start=1),
        lambda: uo.PlausibleMDP.around(labelled(), uo.L1Ball, 0.1),
        lambda: uo.PlausibleMDP.from_intervals(RING, RING, REWARDS, **OPTIONS),
        lambda: uo.PlausibleMDP.from_outcomes(with_outcomes(), [uo.Box([1], [1])]),
    ],
)
def test_labels_and_costs_pass_to_every_derived_model(build):
    for model in build(), pickle.loads(pickle.dumps(build())):
        assert model.labels == LABELS
        assert model.has_costs is True


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["a", "b", "c"]}, "must map each name.*use states"),
        ({"labels": {3: [0]}}, "name of a label must be text"),
        ({"labels": {"": [0]}}, "name of a label must be text"),
        ({"labels": {"goal": [7]}}, r"labels\['goal'\]: 7 is not a state"),
        ({"labels": uo.MDP([[[1]]], [[0]], labels={"goal": 0}).labels}, "but the model has 3 states"),
        ({"has_costs": "no"}, "has_costs must be true or false"),
    ],
)
def test_bad_labels_are_refused(options, message):
    with pytest.raises(uo.InputError, match=message):
        uo.MDP(RING, REWARDS, **options)
    with pytest.raises(uo.InputError, match=message):
        uo.PlausibleMDP.from_intervals(RING, RING, REWARDS, **options)


def test_labels_and_costs_do_not_change_a_studys_fingerprint():
    assert model_fingerprint(labelled()) == model_fingerprint(uo.MDP(RING, REWARDS))
