import ucrlopt as uo
from tests.cli.support import as_json, ucrlopt


def test_list_shows_names_with_their_options():
    assert all(text in ucrlopt("list").stdout for text in ("scal:span=SPAN", "jonsson", "garnet:STATES"))
    assert list(as_json("list agents")["agents"]) == list(uo.names("agents"))
