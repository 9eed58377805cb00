import polars as pl
import pytest

import nechain as nc


def test_dgs(read):
    history = read(
        """DGS004
        null 0 0
        ae first a > b  # before any step
        st 1
        an "lone one" colour="red" size:3
        ae second b < c
        st 2.5
        de first
        de never
        ce second weight=2
        st 3
        st 4
        cl""",
        "x.dgs",
    )
    assert (history.kind, history.directed) == ("events", True)
    assert sorted(history.at(1).edges) == [("a", "b"), ("c", "b")]
    assert history.track("nodes").tolist() == [4, 4, 4, 0]
    assert history.track("edges").tolist() == [2, 1, 1, 0]
    assert "attributes colour, size, weight" in history.notes[0]
    assert "1 removal of an edge that was not" in history.notes[1]


def test_a_dgs_pair_lasts_until_its_last_id_goes(read):
    text = "DGS004 / x 0 0 / st 0 / ae 1 a b / ae 2 b a / st 1 / de 1 / st 2 / de 2"
    assert read(text, "x.dgs").track("edges").tolist() == [1, 1, 0]
    assert read(text, "x.dgs", multigraph=True).track("edges").tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("label", "written"),
    [
        (r"CORP\ann", r'"CORP\ann"'),
        (r"\\host\share", r'"\\host\share"'),
        ('say "hi"', r'"say \"hi\""'),
        (r"a\"b", r'"a\\"b"'),
        (r"it\'s", r""" "it\'s" """.strip()),
    ],
)
def test_only_a_quote_is_escaped_as_in_graphstream(tmp_path, label, written):
    frame = pl.DataFrame({"time": [1], "event": ["add_node"], "source": [label]})
    nc.write(nc.History.from_frame(frame, kind="events", directed=True), tmp_path / "x.dgs")
    assert (tmp_path / "x.dgs").read_text().splitlines()[-1] == f"an {written}"
    assert nc.read(tmp_path / "x.dgs").labels.to_list() == [label]


def test_a_final_backslash_would_escape_the_quote_and_is_refused(read, tmp_path):
    with pytest.raises(nc.InputError, match="backslash that ends the label"):
        nc.write(read("time,event,source,target / 1,add,C:\\,b"), tmp_path / "x.dgs")


def test_the_first_release_doubled_backslashes(read):
    history = read(r'DGS004 / nechain 0 0 / st 1 / ae "0" "CORP\\ann" "b\\"', "x.dgs")
    assert history.labels.to_list() == [r"CORP\ann", "b\\"]


@pytest.mark.parametrize(
    "header", ["\n", " \r\n", "", "null 0 0\n", '\n"my graph" 2 3\n', "st 0 0\n", "any words\n"]
)
def test_the_second_line_never_swallows_an_event(read, header):
    history = read(f"DGS004\n{header}st 5\nan a\nst 7\nan b", "x.dgs")
    assert (history.times.tolist(), history.track("nodes").tolist()) == ([5, 7], [1, 2])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.dgs", "DGS004 / x 0 0 / st 1 / ae e a", "row 4: ae lacks"),
        ("x.dgs", "DGS004 / x 0 0 / zz 1", "row 3: 'zz' is not a DGS event"),
        ("x.dgs", 'DGS004 / x 0 0 / an "a', "row 3: a quote is never closed"),
        ("x.dgs", "DGS004 / x 0 0 / st soon", "row 3: the time 'soon'"),
        ("x.dgs", "DGS004 / x 0 0 / ae e a b / ae e a c", "row 4: the id 'e' is in use"),
        ("x.dgs", "DGS004 / x 0 0 / ae e a b / ae f a > c", "--directed or --undirected"),
    ],
)
def test_bad_files(read, name, text, message):
    with pytest.raises(nc.InputError, match=f"{name}.*{message}"):
        read(text, name)
