import numpy as np
import polars as pl
import pytest

import nechain as nc

ROWS = 400


def columns_of(seed):
    """Columns such as headerless files have. u and v are the nodes, and t... are times."""
    random = np.random.default_rng(seed)
    u, v = random.integers(1, 60, (2, ROWS))
    start = random.integers(0, 300, ROWS)
    return {
        "u": u,
        "v": v,
        "u_less": np.minimum(u, v),
        "v_more": np.maximum(u, v),
        "u_name": [f"user {n}" for n in u],
        "v_item": [f"item {n}" for n in v],
        "u_role": [f"R{n % 4}" for n in u],
        "v_role": [f"R{n % 4}" for n in v],
        "v_hub": v % 8 + 1,
        "v_hub_name": [f"user {n % 4}" for n in v],
        "key": np.random.default_rng(seed).permutation(ROWS) + 10**5,
        "v_apart": v + 5000,
        "t_unix": random.integers(10**9, 2 * 10**9, ROWS),
        "t_small": np.sort(random.integers(1, 60, ROWS)),
        "t_few": np.sort(random.integers(0, 4, ROWS)),
        "t_year": random.integers(1990, 2020, ROWS),
        "t_date": (np.datetime64("2024-01-01") + start).astype(str),
        "t_shuffled": random.integers(1, 60, ROWS),
        "start": start,
        "end": start + random.integers(1, 9, ROWS),
        "one": np.ones(ROWS, int),
        "rating": random.integers(-10, 11, ROWS),
        "amount": random.integers(100, 900, ROWS),
        "index": np.arange(ROWS),
    }


def headerless(saved, names, seed):
    frame = pl.DataFrame(columns_of(seed)).select(names.split())
    return saved(frame.write_csv(include_header=False).encode())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("names", "roles"),
    [
        ("u v t_unix", "source,target,time"),
        ("u v rating t_unix", "source,target,weight,time"),
        ("u v one t_small", "source,target,weight,time"),
        ("t_small u v", "time,source,target"),
        ("u v t_small", "source,target,time"),
        ("t_few u v amount", "time,source,target,weight"),
        ("t_small u_less v_more u_role v_role", "time,source,target"),
        ("t_few u_less v_more rating", "time,source,target,weight"),
        ("u v amount t_year", "source,target,weight,time"),
        ("u v amount t_date", "source,target,weight,time"),
        ("u_name v_item t_shuffled", "source,target,time"),
        ("u v_apart t_unix", "source,target,time"),
        ("u v_apart rating t_unix", "source,target,weight,time"),
        ("u v_apart t_small", "source,target,time"),
        ("u u_role v v_role t_unix", "source,source:category,target,target:category,time"),
        ("u t_unix v", "source,time,target"),
        ("key u v_hub t_unix", "_,source,target,time"),
        ("u_role u_name v_hub_name t_small", "_,source,target,time"),
        ("u v index", "source,target,time"),
        ("index u v t_unix", "_,source,target,time"),
    ],
)
def test_columns_are_told_from_their_values(saved, names, roles, seed):
    path = headerless(saved, names, seed)
    history = nc.read(path)
    assert f"--columns {roles}" in history.notes[0]
    assert history == nc.read(path, columns=roles)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("names", "advice"),
    [
        ("u v t_shuffled", "--columns "),
        ("u v amount t_shuffled", "--columns "),
        ("u v start end", "--columns source,target,start,end"),
        ("u_name v_item start end", "--columns source,target,start,end"),
        ("start end u v", "--columns start,end,source,target"),
    ],
)
def test_two_good_readings_are_refused_with_the_option(saved, names, advice, seed):
    with pytest.raises(nc.InputError, match="more than one way") as refusal:
        nc.read(headerless(saved, names, seed))
    assert advice in str(refusal.value)


def test_a_column_of_event_words(read):
    history = read("1 + a b / 2 + b c / 3 - a b")
    assert (history.kind, history.track("edges").tolist()) == ("events", [1, 2, 1])


@pytest.mark.parametrize(
    ("rows", "roles"),
    [
        ("1 2 100 / 3 4 150 / 5 6 170", "source,target,time"),
        ("007,7,1 / 07,7,2 / 1e3,1000,3", "source,target,time"),
        ("120 1 4 / 145 2 3 / 160 1 3 / 190 3 2", "time,source,target"),
        ("0.1 CONN 1 2 up / 5.0 CONN 1 2 down / 6.0 CONN 2 3 up", "time,_,source,target,event"),
    ],
)
def test_a_few_rows_are_enough_where_one_reading_is_best(read, rows, roles):
    assert f"--columns {roles}" in read(rows).notes[0]


@pytest.mark.parametrize(
    "rows", ["1 2 3 / 2 3 1 / 3 1 2", "1 2 3 / 2 3 4 / 3 4 1 / 4 1 2", "1 2 1 / 2 3 2 / 3 1 3"]
)
def test_three_columns_of_one_pool_are_refused(read, rows):
    with pytest.raises(nc.InputError, match="more than one way"):
        read(rows)


@pytest.mark.parametrize(
    "rows",
    [
        "source,target,starttime,endtime / a,b,1,2",
        "source,target,begin,finish / a,b,1,2",
        "source,target,created_at,deleted_at / a,b,1,2",
        "time,event,source,target / 1,connect,a,b / 2,disconnect,a,b",
        "time,status,source,target / 1,up,a,b / 2,down,a,b",
        "time,type,source,target / 1,LINK_UP,a,b / 2,LINK_DOWN,a,b",
    ],
)
def test_other_words_for_an_edge_that_comes_and_goes(read, rows):
    assert read(rows).track("edges").tolist() == [1, 0]


@pytest.mark.parametrize("words", [("join", "message"), ("created", "commented")])
def test_a_log_of_activity_stays_contacts(read, words):
    rows = "time,event,source,target / 1,{},a,b / 2,{},a,b".format(*words)
    assert read(rows).kind == "contacts"


@pytest.mark.parametrize("rows", ["1 4 3 / 2 3 2 / 3 1 5 / 4 1 4", "1 5 1 / 2 2 4 / 3 3 4 / 4 4 1"])
def test_custom_does_not_overrule_a_first_column_that_rises(read, rows):
    with pytest.raises(nc.InputError, match="--columns time,source,target"):
        read(rows)


def ratings(replies=False):
    """Users 1 to 60 and items 1 to 150. With `replies`, a third of the rows are answered."""
    random = np.random.default_rng(0)
    user, item = random.integers(1, 61, 1200), random.integers(1, 151, 1200)
    if replies:
        user, item = np.append(user, item[item <= 60]), np.append(item, user[item <= 60])
    time = random.integers(10**9, 2 * 10**9, len(user))
    return pl.DataFrame({"userId": user, "movie_id": item, "rating": time % 5, "timestamp": time})


def test_users_and_items_with_equal_ids_stay_apart(read):
    frame = ratings()
    apart = frame["userId"].n_unique() + frame["movie_id"].n_unique()
    assert nc.read(frame).nodes == read(frame.write_csv().encode()).nodes == apart
    assert nc.read(frame, bipartite=False).nodes == 150
    distinct = nc.read(frame.with_columns(pl.col("movie_id") + 1000))
    assert distinct.labels.dtype == pl.Int64


def test_ids_that_look_numbered_apart_are_refused_with_the_option(read):
    text = ratings().write_csv(include_header=False).encode()
    with pytest.raises(nc.InputError, match=r"1 to 60 and 1 to 150.*--bipartite"):
        read(text)
    assert read(text, bipartite=True) == nc.read(ratings().cast({"userId": pl.String}))
    assert read(text, bipartite=False).nodes == 150
    assert read(ratings(replies=True).write_csv(include_header=False).encode()).nodes == 150


@pytest.mark.parametrize("row", ["{child} {parent} {time}", "{parent} {child} {time}"])
def test_a_tree_is_one_pool_of_nodes(read, row):
    rows = (row.format(child=i, parent=i // 2, time=10**9 + i) for i in range(1, 200))
    assert read("\n".join(rows).encode()).nodes == 200


@pytest.mark.parametrize("bounds", ["Inf,Inf", "1,-Inf"])
def test_infinity_on_the_wrong_side_is_not_an_open_bound(read, bounds):
    assert read("u,v,start,end / a,b,1,2 / b,c,-Inf,Inf").track("edges").tolist() == [2, 1]
    with pytest.raises(nc.InputError, match="row 3"):
        read(f"u,v,start,end / a,b,1,2 / b,c,{bounds}")


@pytest.mark.parametrize(
    "rows",
    [
        "Source,Target,Type,Id,Weight / 1,2,Directed,0,1 / 2,3,Directed,1,1 / 3,4,Directed,2,5",
        ",source,target / 0,a,b / 1,b,c / 2,c,a",
    ],
)
def test_row_numbers_do_not_make_a_static_graph_a_history(read, rows):
    with pytest.raises(nc.InputError, match="no column seems to hold the time"):
        read(rows)


@pytest.mark.parametrize(
    "rows",
    [
        "ts,src_ip,src_port,dst_ip,dst_port / 1,a,80,b,443 / 2,c,443,d,80",
        ":START_ID,:END_ID,time / a,b,1 / c,d,2",
        "started_at,ended_at,start_station_id,end_station_id / 1,1,a,b / 2,2,c,d",
        ",source,target / 2024-01-01,a,b / 2024-01-02,c,d",
    ],
)
def test_endpoints_among_other_columns(read, rows):
    assert read(rows).to_frame().select("source", "target").rows() == [("a", "b"), ("c", "d")]


def test_an_unknown_separator_is_named_as_the_cause(read):
    with pytest.raises(nc.InputError, match="single column; a table's separator"):
        read("1::2::3 / 2::3::4")


def test_a_column_called_target_is_never_the_source(read):
    with pytest.raises(nc.InputError, match="has the column 'target', but none"):
        read("target,date,amount / a,2024-01-01,5 / b,2024-01-02,7")
