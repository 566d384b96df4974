import gzip
import io
import lzma
import tarfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ucrlopt as uo
from ucrlopt.planning.files import load_any

DRN = """// A machine
@type: MDP
@value_type: double
@parameters

@reward_models
profit\x20
@nr_states
2
@nr_choices
3
@model
state 0 [1] new
\taction run [9]
\t\t0 : 3/4
\t\t1 : 0.25
state 1 [0] init "worn out"
//[age=1]
\taction run [2]
\t\t1 : 1
\taction replace [-15]
\t\t0 : 1
"""
TWO_REWARDS = DRN.replace("profit", "profit hours").replace("]", ", 7]")


@pytest.fixture
def load(tmp_path):
    def load(text, choice=""):
        (tmp_path / "m.drn").write_bytes(text.encode())
        return uo.load(f"{tmp_path / 'm.drn'}{choice}")

    return load


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("\n", "\r\n"),
        ("\n", "  \n\n"),
        ("\t", "    "),
        ("\t", ""),
        (" : ", ":"),
        ("// A", "\ufeff// A"),
        ("@nr_choices\n3\n", ""),
        ("@nr_states\n", "@nr_states: "),
        ("profit", ""),
        ("[1] new", "new [1]"),
        ("[0] init", "init"),
        ("0.25", "2.5E-1 // wear"),
        ("0.25", "[0.25, 1/4]"),
        ("[9]", "[[9, 9]]"),
        ("0 : 3/4", "0 : 1/2\n0 : 1/4"),
        ("profit", "  profit"),
        ("[0] init", '[0] "a // b" init'),
    ],
)
def test_spellings_of_one_model(load, old, new):
    mdp = load(DRN.replace(old, new))
    assert mdp.transitions.toarray().tolist() == [[0.75, 0.25], [0, 0], [0, 1], [1, 0]]
    assert mdp.rewards.tolist() == [[10, 0], [2, -15]]
    assert (mdp.actions, mdp.start.tolist(), mdp.name) == (("run", "replace"), [0, 1], "m")


@pytest.mark.parametrize("name", ["run", "__NOLABEL__"])
def test_choices_that_names_do_not_tell_apart_go_by_position(load, name):
    mdp = load(DRN.replace("replace", name))
    assert (mdp.actions, mdp.rewards.tolist()) == (range(2), [[10, 0], [2, -15]])


def test_initial_states_share_the_start(load):
    assert load(DRN.replace("new", "init")).start.tolist() == [0.5, 0.5]
    assert load(DRN.replace("init", "")).start.tolist() == [1, 0]


def test_a_reward_model_or_a_label_is_chosen_by_name(load):
    assert load(TWO_REWARDS, ":profit").rewards.tolist() == [[10, 0], [2, -15]]
    assert load(TWO_REWARDS, ":hours").rewards.tolist() == [[14, 0], [14, 14]]
    assert load(TWO_REWARDS, ":worn out").rewards.tolist() == [[0, 0], [1, 1]]
    with pytest.raises(uo.InputError, match=r"line 6: .* profit, hours. Choose one"):
        load(TWO_REWARDS)
    with pytest.raises(uo.InputError, match="'cost' is not a reward model or a state label"):
        load(TWO_REWARDS, ":cost")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (DRN, "", "line 1: the file ends before @model"),
        (DRN, "state,action\n", "line 1: expected @type"),
        ("MDP", "CTMC", "line 2: the @type is 'CTMC'"),
        ("@parameters\n", "@parameters\np q", "line 4: the model has parameters"),
        ("@model\n", "", "line 12: expected @model"),
        ("states\n2", "states\n3", "line 8: @nr_states is '3', but the file lists 2"),
        ("\taction replace [-15]\n\t\t0 : 1\n", "", "line 10: @nr_choices"),
        ("\t\t0 : 1\n", "", "line 21: the file ends before its next transition"),
        ("\t\t1 : 1\n", "", "line 20: expected a transition"),
        ("\taction run [9]\n", "", "line 14: expected the next action"),
        ("state 1", "state 2", "line 17: expected state 1"),
        ("state 1", "stat 1", "line 17: .* is not a state, action or transition"),
        ("1 : 0.25", "2 : 0.25", "line 16: the next state is not among"),
        ("1 : 0.25", "1 0.25", "line 16: .* is not a transition"),
        ("0.25", "0.2", "line 15: the probabilities of state 0, action 'run' sum to 0.95"),
        ("0.25", "0,25", "line 16: '0,25' is not a finite number"),
        ("0.25", "nan", "line 16: 'nan' is not"),
        ("3/4", "3/0", "line 15: '3/0' is not"),
        ("0.25", "[0.2, 0.3", "line 16: .* is not an interval"),
        ("[9]", "[9, 1]", "line 14: this line has 2 rewards"),
        ("[1] new", "[1 new", "line 13: .* brackets"),
        ("0.25", "(0.2, 0.3]", "line 16: .* closed ends"),
        ("0.25", "$0", r"line 16: '\$0' is not defined under @placeholders"),
        ("0.25", "1-3/4", "line 16: '1-3/4' is not a finite number"),
        ("@reward_", "@placeholders\n0 : 1\n@reward_", "line 7: '0 : 1' is not a placeholder"),
        ("@reward_", "@placeholders\n$0 : 1\n$0 : 2\n@reward_", r"line 8: .*\$0 is defined twice"),
        ("@reward_", "@placeholders\n$0 : p\n@reward_", "line 7: 'p' is not a finite number"),
        ("@reward_models", "@reward_model", "line 6: @reward_model is not among the sections"),
        ("@model", "@reward_models\nhours\n@model", "line 12: @reward_models appears twice"),
        ("[1] new", "[1, 2, 3] new", "line 13: this line has 3 rewards, but @reward_models has 1 name$"),
        ("// A", "// ucrlopt: {", "line 1: this comment is damaged"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(load, old, new, cause):
    with pytest.raises(uo.InputError, match=f"m.drn: {cause}"):
        load(DRN.replace(old, new))


@pytest.mark.parametrize(
    ("names", "profit", "unnamed"),
    [
        ("profit  ", 0, 1),
        ("profit", 0, 1),
        (" profit ", 1, 0),
        (" profit", 1, 0),
        ("a  profit ", 2, 1),
        (" a profit ", 2, 0),
        ("profit a  ", 0, 2),
    ],
)
def test_an_unnamed_reward_model_beside_named_ones(load, names, profit, unnamed):
    """Storm writes a space after each name, the empty one too. An editor may strip the last spaces."""
    rewards = list(range(len(names.split()) + 1))
    text = f"@type: DTMC\n@reward_models\n{names}\n@model\nstate 0 {rewards}\naction 0\n0 : 1\n"
    assert load(text, ":profit").rewards.item() == profit
    assert load(text).rewards.item() == unnamed


def test_an_unnamed_reward_model_whose_place_is_unclear_is_refused(load):
    with pytest.raises(uo.InputError, match=r"this line has 2 rewards, but @reward_models has 1 name$"):
        load(TWO_REWARDS.replace("profit hours", "   profit"), ":profit")


def test_placeholders(load):
    text = DRN.replace("0.25", "$1").replace("3/4", "$0").replace("[9]", "[$pay]")
    mdp = load(text.replace("@reward_", "@placeholders\n$1 : 1/4\n$0 : 0.75\n$pay : 9\n@reward_"))
    assert mdp.transitions.toarray()[0].tolist() == [0.75, 0.25]
    assert mdp.rewards.tolist() == [[10, 0], [2, -15]]


PARAMETRIC = (
    DRN.replace("double", "parametric")
    .replace("3/4", "$0")
    .replace("0.25", "$1")
    .replace("[9]", "[(4*lambda^2+p)/(2)]")
    .replace(
        "@parameters\n\n",
        "@parameters\np lambda \n@placeholders\n$1 : (-1 * (3*p+(-1)))/(1)\n$0 : (3*p)/(1)\n",
    )
)


def test_parameters_take_values_after_the_files_name(load):
    mdp = load(PARAMETRIC, ":p=0.25,profit,lambda=-3")
    assert (mdp.transitions.toarray()[0].tolist(), mdp.rewards[0, 0]) == ([0.75, 0.25], 1 + 18.125)
    assert load(PARAMETRIC, ":p=1/3,lambda=0").transitions.toarray()[0].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("options", "formula", "cause"),
    [
        (":p=0.25", "p", "line 4: the model has parameters. Give values, as in FILE.drn:lambda=0.5"),
        (":p=a,lambda=1", "p", "line 4: give the parameter p exactly one value"),
        (":p=1/0,lambda=1", "p", "line 4: give the parameter p exactly one value"),
        (":p=1e999,lambda=1", "p", "line 4: give the parameter p exactly one value"),
        (":p=0,p=0.1,lambda=1", "p", "line 4: give the parameter p exactly one value"),
        (":p=0.5,lambda=1", "p", "probability -0.5 is not between"),
        *[
            (":p=0,lambda=1", formula, "line 17: .* is not a finite number")
            for formula in ("1/p", "q", "e", "exit()", "(9^99999)^99999", "2^(1/2)", "1 +")
        ],
    ],
)
def test_bad_parameters_and_formulas(load, options, formula, cause):
    with pytest.raises(uo.InputError, match=cause):
        load(PARAMETRIC.replace("4*lambda^2+p", formula), options)


def tarred(*contents):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for number, content in enumerate(contents):
            member = tarfile.TarInfo(f"{number}.drn")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


PACKINGS = {
    "gzip": ("m.drn.gz", gzip.compress),
    "xz": ("m.DRN.XZ", lzma.compress),
    "storm-gzip": ("m.drn.gz", lambda text: gzip.compress(tarred(text))),
    "storm-xz": ("m.drn.xz", lambda text: lzma.compress(tarred(text))),
    "storm-compression-option": ("m.drn", lambda text: lzma.compress(tarred(text))),
}


@pytest.mark.parametrize(
    ("name", "pack"), [*PACKINGS.values(), ("m.drn.gz", bytes)], ids=[*PACKINGS, "stormpy"]
)
def test_compressed_files(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(TWO_REWARDS.replace("\n", "\r\n").encode()))
    for read in (uo.load, uo.load_plausible):
        model = read(f"{tmp_path / name}:hours")
        assert (model.name, model.rewards[1].tolist()) == ("m", [14, 14])


@pytest.mark.parametrize(("name", "pack"), PACKINGS.values(), ids=PACKINGS)
def test_a_compressed_file_that_is_damaged_or_too_long_is_refused(tmp_path, monkeypatch, name, pack):
    packed = pack(DRN.encode())
    for damaged in (packed[:-5], packed[:40] + bytes(8) + packed[48:]):
        (tmp_path / name).write_bytes(damaged)
        with pytest.raises(uo.InputError, match="damaged or cut short"):
            uo.load(tmp_path / name)
    monkeypatch.setattr("ucrlopt.io.drn.MAX_BYTES", 20_000)
    (tmp_path / name).write_bytes(pack(DRN.encode() + b"\n" * 20_000))
    with pytest.raises(uo.InputError, match="at most 20,000 bytes"):
        uo.load(tmp_path / name)


def test_an_archive_of_several_files_is_refused(tmp_path):
    (tmp_path / "m.drn.gz").write_bytes(gzip.compress(tarred(DRN.encode(), DRN.encode())))
    with pytest.raises(uo.InputError, match="one file, not 2"):
        uo.load(tmp_path / "m.drn.gz")


def odd_model():
    rows = np.random.default_rng(0).dirichlet([1, 1], (2, 2))
    labels = {"states": ["a\nstate 1", 7], "actions": ["b [1] //", "é"]}
    return uo.MDP(
        rows, [[0, 1e-300], [-1e300, 1 / 3]], available=[[0, 1], [1, 1]], start=[0.3, 0.7], **labels
    )


@pytest.mark.parametrize("model", ["riverswim:6", "garnet:5,2,3", "three-state", "queue:3,2", odd_model()])
def test_a_saved_model_comes_back(tmp_path, model):
    uo.save(model, tmp_path / "m.drn")
    mdp, back = uo.load(model), uo.load(tmp_path / "m.drn")
    assert (mdp.transitions != back.transitions).nnz == 0
    for field in ("rewards", "start", "states", "actions", "reward_range", "reward_distribution"):
        assert_array_equal(getattr(back, field), getattr(mdp, field))


def label_indices(model):
    return {name: np.flatnonzero(mask).tolist() for name, mask in model.labels.items()}


@pytest.mark.parametrize("choice", ["", ":profit", ":new"])
def test_state_labels_are_kept(load, tmp_path, choice):
    expected = {"new": [0], "init": [1], "worn out": [1]}
    assert label_indices(load(DRN, choice)) == expected
    assert label_indices(uo.load_plausible(f"{tmp_path / 'm.drn'}{choice}")) == expected


def test_a_file_with_state_labels_can_be_saved_as_a_table(load, tmp_path):
    mdp = load(DRN.replace("init", "deadlock").replace("new", "init"))
    uo.save(mdp, tmp_path / "m.csv")
    assert uo.load(tmp_path / "m.csv").labels == mdp.labels


@pytest.mark.parametrize("convert", [uo.load, uo.load_plausible])
def test_every_state_label_is_saved(tmp_path, convert):
    labels = {"goal": [1], "x[0] // y": {0, 1}, 'a "b"': [0], "two\nlines": [1], "unused": [], "init": [1]}
    model = convert(uo.MDP([[[0, 1]], [[1, 0]]], [[0], [1]], labels=labels))
    uo.save(model, tmp_path / "m.drn")
    lines = [line for line in (tmp_path / "m.drn").read_text().splitlines() if line.startswith("state")]
    assert lines == ['state 0 [0] init "x[0] // y"', 'state 1 [0] goal "x[0] // y"']
    reread = convert(tmp_path / "m.drn")
    assert reread.labels == model.labels
    assert reread.start.tolist() == [1, 0]


@pytest.mark.parametrize("labels", ['{"a": [2]}', '{"a": [-1]}', '{"a": 1}', '{"a": [true]}'])
def test_damaged_state_labels_in_the_comment_are_refused(load, labels):
    with pytest.raises(uo.InputError, match="state labels in its ucrlopt comment do not fit"):
        load(f'// ucrlopt: {{"labels": {labels}}}\n{DRN}')


def test_no_reward_model_need_be_chosen_if_the_rewards_are_not_used(tmp_path):
    (tmp_path / "m.drn").write_text(TWO_REWARDS)
    assert not load_any(tmp_path / "m.drn", needs_rewards=False).rewards.any()
    assert load_any(f"{tmp_path / 'm.drn'}:hours", needs_rewards=False).rewards.any()


def test_storm_is_shown_costs(tmp_path):
    rewards = [[[-1, -3]], [[0, 0]]]
    mdp = uo.MDP([[[0.5, 0.5]], [[0, 1]]], rewards, has_costs=True, labels={"goal": [1]})
    path = tmp_path / "m.drn"
    uo.save(mdp, path)
    text = path.read_text()
    assert "@reward_models\ncost\n" in text
    assert "action 0 [2.0]" in text
    assert "action 0 [0.0]" in text
    assert uo.load(path).transition_rewards.tolist() == [-1, -3, 0]
    for choice in "", ":cost":
        reread = uo.load(f"{path}{choice}")
        assert (reread.has_costs, reread.rewards.tolist()) == (True, [[-2], [0]])
    by_label = uo.load(f"{path}:goal")
    assert (by_label.has_costs, by_label.rewards.tolist()) == (False, [[0], [1]])


def test_the_name_of_a_reward_model_does_not_change_its_sign(load):
    mdp = load(DRN.replace("profit", "cost"), ":cost")
    assert (mdp.has_costs, mdp.rewards[0, 0]) == (False, 10)
