import csv

import numpy as np
import pytest

import ucrlopt as uo

RING = np.roll(np.eye(3), 1, axis=1)[:, None]
REWARDS = [[1], [1], [1]]


@pytest.mark.parametrize("heading", ["state_labels", "State label"])
@pytest.mark.parametrize("load", [uo.load, uo.load_plausible])
def test_a_state_has_every_label_that_its_rows_list(tmp_path, heading, load):
    (tmp_path / "m.csv").write_text(
        f"state,action,next_state,probability,reward,{heading}\n"
        "hall,go,lab,0.5,0,\n"
        "hall,go,hall,0.5,0,wet\xa0 floor ; indoors\n"
        'lab,go,lab,1,0,"goal, indoors,"\n'
        'lab,wait,lab,1,0,5" pipe\n'
    )
    labels = {name: mask.tolist() for name, mask in load(tmp_path / "m.csv").labels.items()}
    assert labels == {
        "wet floor": [True, False],
        "indoors": [True, True],
        "goal": [False, True],
        '5" pipe': [False, True],
    }


@pytest.mark.parametrize("convert", [uo.load, uo.load_plausible])
def test_any_name_is_saved_as_text(tmp_path, convert):
    names = [
        "goal",
        "Goal",
        "a  b",
        "=A1",
        "-1",
        "@home",
        "a, b; c",
        " padded ",
        "(x = 1) & y",
        "zoë",
        'a"b',
        "7",
        "NA",
    ]
    model = convert(uo.MDP(RING, REWARDS, labels={name: {i % 3, 1} for i, name in enumerate(names)}))
    uo.save(model, tmp_path / "m.csv")
    assert convert(tmp_path / "m.csv").labels == model.labels
    with (tmp_path / "m.csv").open(encoding="utf-8") as file:
        assert not any(row[-1].startswith(tuple("=+-@")) for row in csv.reader(file))


@pytest.mark.parametrize("labels", [{"unused": []}, {'say "a", "b"': [0]}])
def test_a_label_that_a_table_cannot_store_is_not_lost_silently(tmp_path, labels):
    mdp = uo.MDP(RING, REWARDS, labels=labels)
    with pytest.raises(uo.InputError, match=r"would lose the state label.*table_only=True"):
        uo.save(mdp, tmp_path / "m.csv")
    uo.save(mdp, tmp_path / "m.csv", table_only=True)
    assert (tmp_path / "m.csv").read_text().startswith("state,action,next_state,probability,reward\n")


def test_labels_that_are_spelt_almost_alike_give_a_warning(tmp_path):
    (tmp_path / "m.csv").write_text(
        "state,action,next_state,probability,reward,state_labels\n0,0,1,1,0,goal\n1,0,0,1,0,Goal\n"
    )
    with pytest.warns(UserWarning, match="line 3: the state label 'Goal' is spelt almost like 'goal'"):
        assert list(uo.load(tmp_path / "m.csv").labels) == ["goal", "Goal"]
