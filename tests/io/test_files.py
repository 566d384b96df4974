import numpy as np
import pytest
from hypothesis import given

import ucrlopt as uo
from tests.exact.reference import assert_same_model, dense, small_models

HEADER = "state,action,next_state,probability,reward\n"
BODY = "0,0,0,0.25,-1.5\n0,0,1,0.75,1250\n0,1,0,1,0\n1,0,0,1,2\n"
CLEAN = HEADER + BODY
ROWS = [line.split(",") for line in CLEAN.splitlines()]
PAID = [[[-1.5, 1250], [0, 0]], [[2, 0], [0, 0]]]
EXPECTED = uo.MDP([[[0.25, 0.75], [1, 0]], [[1, 0], [0, 0]]], PAID, available=[[1, 1], [1, 0]])


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "model.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return uo.load(str(path), **options)

    return read


def joined(rows, delimiter=","):
    return "\n".join(delimiter.join(row) for row in rows)


SAME = {
    "clean": CLEAN,
    "craam": '"idstatefrom","idaction","idstateto","probability","reward"\n' + BODY,
    "semicolons": joined(ROWS, ";"),
    "decimal commas": joined(ROWS, ";").replace(".", ","),
    "three decimals": joined(ROWS, ";").replace(".", ",").replace("1,5", "1,500"),
    "tabs": joined(ROWS, "\t"),
    "column order": joined(row[::-1] for row in ROWS),
    "row order": HEADER + joined(ROWS[:0:-1]),
    "case": " State,ACTION,Next State,Probability ,Reward\n" + BODY,
    "padding": joined(ROWS, " , "),
    "padded quotes": joined([f' "{cell}" ' for cell in row] for row in ROWS),
    "extra columns": joined(["", *row, '"a, ""b""\nc"'] for row in ROWS),
    "trailing delimiters": HEADER + BODY.replace("\n", ",\n"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n \n"),
    "title": 'The 5" model; state, action and reward\n\n' + CLEAN,
    "repeated header": CLEAN.replace("0,1,0,1,0", HEADER + "0,1,0,1,0"),
    "fraction and percentage": CLEAN.replace("0.25", "1/4").replace("0.75", "75 %"),
    "typeset": CLEAN.replace("-1.5", "−1.5").replace("1250", '"1,250.00"'),
    "labels as floats": CLEAN.replace("\n1,0,0", "\n1.0,0.000000000000000000e+00,0"),
    "a successor twice": CLEAN.replace("0,1,0,1,0", "0,1,0,0.5,-1\n0,1,0,0.5,1"),
    "a listed zero": CLEAN + "1,0,1,0,99999\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_ways_to_write_one_model(read, text):
    assert_same_model(read(text), EXPECTED)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        (BODY, "no header"),
        (HEADER, "no rows"),
        ("title\n" + CLEAN.replace("reward", "cost"), "line 2: the column reward is missing"),
        (CLEAN.replace("reward", "reward,Reward"), "reward appears twice"),
        (CLEAN.replace("0.75", ""), "line 3: probability is empty"),
        (CLEAN.replace(",1250", ""), "line 3: reward is empty"),
        ("title\n\n" + CLEAN.replace("0.75", "most"), "line 5: probability 'most' is not a finite number"),
        (CLEAN.replace("1250", "nan"), "line 3: reward 'nan'"),
        (CLEAN.replace("1250", "1e999"), "line 3: reward '1e999'"),
        (CLEAN.replace("1250", "12_50"), "line 3: reward '12_50'"),
        (CLEAN.replace("0.75", "3/0"), "line 3: probability '3/0'"),
        (CLEAN.replace("1250", '"1,250"'), "line 3: reward '1,250' is ambiguous"),
        (joined(ROWS, ";").replace(".", ",").replace("1250", "1.250"), "line 3: reward '1.250' is ambiguous"),
        (CLEAN.replace("-1.5", "-1,5"), "line 2: there are 6 cells under 5 headings"),
        (CLEAN.replace("0,1,0,1,0", '0,1,0,1,"0'), "line 4: .* quotation mark"),
        (CLEAN.replace("0.75", "75"), "line 3: .* needs its % sign"),
        (CLEAN.replace("0.75", "-0.75"), "line 3: probability -0.75"),
        (CLEAN.replace("0.75", "0.749"), "line 2: the probabilities of state 0, action 0 sum to 0.999"),
        (CLEAN.replace("1,0,0,1,2", "1,0,7,1,2"), "line 5: state 7 has no action"),
        (CLEAN.replace("0,1,0,1,0", "0,NA,0,1,0"), "line 4: action 'NA' is a missing value"),
        (HEADER + "a,go,a,1,0\na,Go,a,1,0", "line 3: action 'Go' may or may not be 'go'"),
        (HEADER + "a,go,a,1,0\na,ｇｏ.,a,1,0", "line 3: .* may or may not be 'go'"),
        (HEADER + "a,go\0,a,1,0", "line 2: .* control character"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (("Modèle\n" + CLEAN).encode("cp1252"), "UTF-8"),
    ],
)
def test_faults_name_the_file_line_and_cause(read, text, cause):
    with pytest.raises(uo.InputError, match="model.csv: .*" + cause):
        read(text)


def test_numbered_labels_ascend_and_the_start_is_a_label(read):
    text = HEADER + "10,1,9,1,0\n9,3,1,1,0\n1,1,10,1,0"
    mdp = read(text)
    assert (mdp.states, mdp.actions, mdp.start.tolist()) == ((1, 9, 10), (1, 3), [1, 0, 0])
    assert read(text, start=1).start.tolist() == [1, 0, 0]
    assert read(text, start="10").start.tolist() == [0, 0, 1]
    with pytest.raises(uo.InputError, match="start 0 is not a state"):
        read(text, start=0)


@pytest.mark.parametrize(
    ("first", "second", "states"),
    [
        ("1 200", "3", (3, 1200)),
        ("1,0", "0,1", ("1,0", "0,1")),
        ("1.5", "0.5", ("0.5", "1.5")),
        ("end", "0", ("end", 0)),
    ],
)
def test_labels_that_are_partly_numbers(read, first, second, states):
    assert read(HEADER + f'"{first}",0,"{second}",1,0\n"{second}",0,"{first}",1,0').states == states


def test_names_keep_their_order(read):
    mdp = read(HEADER + 'worn,fix,"new, boxed",1,-1\n"new, boxed",run,worn,1,3')
    assert (mdp.states, mdp.actions, mdp.start[0]) == (("worn", "new, boxed"), ("fix", "run"), 1)
    assert uo.solve(mdp).gain == 1


@pytest.mark.parametrize("spec", ["riverswim:6", "garnet:30,3,7", "gym:Taxi-v4", "three-state", "four-room"])
def test_archives_hold_everything(spec, tmp_path):
    uo.save(mdp := uo.load(spec), tmp_path / "m.npz")
    assert_same_model(back := uo.load(tmp_path / "m.npz"), mdp)
    assert back.name == spec


@given(small_models())
def test_a_table_comes_back_exactly_or_is_refused(tmp_path_factory, mdp):
    path = tmp_path_factory.mktemp("table") / "m.csv"
    if mdp.available.any(axis=0).all():
        uo.save(mdp, path)
        assert_same_model(uo.load(path), mdp)
    else:
        with pytest.raises(uo.InputError, match="actions"):
            uo.save(mdp, path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start": 1}, "lose its start"),
        ({"reward_range": (0, 5)}, "lose its reward_range"),
        ({"reward_distribution": "bernoulli"}, "lose its reward_distribution"),
        ({"states": [5, 2]}, "labels or order of its states"),
        ({"states": ["a", " b"]}, "labels or order of its states"),
        ({"states": ["a", "A"]}, "would not read back"),
        ({"actions": ["=1+1"]}, "formula"),
    ],
)
def test_a_refused_save_leaves_the_old_file(options, cause, tmp_path):
    (path := tmp_path / "m.csv").write_text("old")
    with pytest.raises(uo.InputError, match=cause):
        uo.save(uo.MDP([[[0, 1]], [[1, 0]]], [[0], [1]], **options), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_table_only_accepts_the_loss(tmp_path):
    uo.save(mdp := uo.load("garnet:6,2,3"), tmp_path / "m.csv", table_only=True)
    assert_same_model(uo.load(tmp_path / "m.csv", reward_distribution="bernoulli"), mdp)


def test_users_own_archives(tmp_path):
    mdp, path = uo.load("garnet:3,2,2", start=1), tmp_path / "m.npz"
    rows, means, (s, a) = dense(mdp), mdp.rewards, np.nonzero(mdp.available)
    for arrays in [
        {"transitions": rows, "rewards": means},
        {"P": rows, "R": means},
        {"P": rows.swapaxes(0, 1), "R": means},
        {"R": means, "Q": rows},
        {"R": means[s, a], "Q": rows[s, a], "s_indices": s, "a_indices": a},
    ]:
        np.savez(path, **arrays, start=1, reward_distribution="bernoulli")
        assert_same_model(uo.load(path), mdp)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"P": np.full((2, 2, 2), 0.5), "R": np.eye(2)}, r"may be \(A, S, S\) or \(S, A, S\)"),
        ({"T": np.eye(2)}, "but holds T"),
        ({"transitions": np.array([{}]), "rewards": 0}, "plain arrays"),
        ({"ucrlopt_model": 3}, "version 3"),
        ({"ucrlopt_model": 1}, "no intact"),
    ],
)
def test_bad_archives(arrays, cause, tmp_path):
    np.savez(tmp_path / "m.npz", **arrays)
    with pytest.raises(uo.InputError, match=cause):
        uo.load(tmp_path / "m.npz")


def test_damaged_archives(tmp_path):
    uo.save(uo.load("riverswim:6"), path := tmp_path / "m.npz")
    with np.load(path) as archive:
        arrays = dict(archive)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(uo.InputError, match="no intact"):
        uo.load(path)
    np.savez(path, **arrays | {"indices": arrays["indices"] + 100})
    with pytest.raises(uo.InputError, match="malformed"):
        uo.load(path)
