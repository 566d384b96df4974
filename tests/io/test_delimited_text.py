import pytest

import ucrlopt as uo
from tests.exact.reference import assert_same_model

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
        ("title\n" + CLEAN.replace("reward", "profit"), "line 2: the column reward is missing"),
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
        (CLEAN.replace("-1.5", "-1,5"), "line 2: there are 6 cells, but the header has only 5 headings"),
        (CLEAN.replace("0,1,0,1,0", '0,1,0,1,"0'), "line 4: .* quotation mark"),
        (CLEAN.replace("0.75", "75"), "line 3: .* needs its % sign"),
        (CLEAN.replace("0.75", "-0.75"), "line 3: probability -0.75"),
        (CLEAN.replace("0.75", "0.749"), "line 2: the probabilities of state 0, action 0 sum to 0.999"),
        (CLEAN.replace("1,0,0,1,2", "1,0,7,1,2"), "line 5: state 7 has no action"),
        (CLEAN.replace("0,1,0,1,0", "0,NA,0,1,0"), "line 4: action 'NA' is a missing value"),
        (HEADER + "a,go,a,1,0\na,Go,a,1,0", "line 3: action 'Go' is spelt almost like 'go'"),
        (HEADER + "a,go,a,1,0\na,ｇｏ.,a,1,0", "line 3: .* is spelt almost like 'go'"),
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
