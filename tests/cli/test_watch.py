import gzip
import io
import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

import nechain as nc
from nechain.cli.watching.session import Session
from nechain.formats.live import folder as live_folder
from nechain.formats.live import inputs
from nechain.inference.watch.journal import Journal
from tests.inference.anomalies import streams


def lines(outcome, kind):
    assert outcome.status == 0, outcome.err
    records = map(json.loads, outcome.out.splitlines())
    return [record for record in records if record["type"] == kind]


def piped(cli, monkeypatch, data, *arguments):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    return cli("watch", "--scores", *arguments)


def events_in(*outcomes):
    """A step's last line is the one that holds."""
    scores = [record for outcome in outcomes for record in lines(outcome, "score")]
    return sum({record["time"]: record["events"] for record in scores}.values())


def batch_scores(cli, *arguments):
    outcome = cli("score", *arguments, "--by", "step", "--json")
    assert outcome.status == 0, outcome.err
    return [{"type": "score"} | row for row in json.loads(outcome.out)["rows"]]


def csv_lines(frame):
    header, *rows = frame.write_csv().encode().splitlines(keepends=True)
    return header, rows


@pytest.fixture
def removal(tmp_path):
    path = tmp_path / "events.csv"
    nc.write(streams.events(streams.with_mass_removal(seed=3)[0]), path)
    return path


def test_watch_reports_bad_lines_and_scores_the_rest_as_a_batch_does(cli, removal, tmp_path):
    rows = removal.read_bytes().splitlines()
    bad = [b"garbage", b"soon,add_node,1,,false", b"\xff\xfe,1", b'9,add_node,"x,,false']
    places = [1, 30, 200, 400]
    for place, line in zip(places, bad, strict=True):
        rows.insert(place, line)
    (dirty := tmp_path / "dirty.csv").write_bytes(b"\n".join(rows))
    outcome = cli("watch", dirty, "--scores")
    assert all(f"row {place + 1}:" in outcome.err for place in places), outcome.err
    assert lines(outcome, "atypical")[0]["end"] == 600
    batch = json.loads(cli("score", removal, "--by", "step", "--json").out)["rows"]
    assert lines(outcome, "score") == [{"type": "score"} | row for row in batch]


@pytest.mark.parametrize("repeats_header", [False, True])
def test_watch_resumes_from_standard_input(cli, removal, tmp_path, monkeypatch, repeats_header):
    rows, outputs = removal.read_bytes().splitlines(keepends=True), []
    cut = next(place for place, row in enumerate(rows) if row.startswith(b"601,"))
    for part in (rows[:cut], rows[:repeats_header] + rows[cut:]):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"".join(part))))
        outputs.append(cli("watch", "--scores", "--state", tmp_path / "state").out)
    assert '"atypical"' in outputs[0]
    whole = cli("watch", removal, "--scores").out
    assert sorted("".join(outputs).splitlines()) == sorted(whole.splitlines())
    streams.messages(1, 20).write_csv(other := tmp_path / "other.csv")
    assert (
        "was saved from undirected events" in cli("watch", other, "--state", tmp_path / "state").err
    )


def test_watch_follows_a_folder(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(live_folder, "SETTLING_SECONDS", 0)
    (folder := tmp_path / "snapshots").mkdir()
    frame = streams.collapsed(streams.snapshots(3, 45), 40)
    command = ["watch", folder, "--once", "--scores", "--undirected", "--state", tmp_path / "state"]
    scores = []
    for minutes in (range(30), range(30, 45)):
        for minute in minutes:
            path = folder / f"net-2024-03-01T12{minute:02}.csv"
            frame.filter(time=minute).drop("time").write_csv(path)
        scores += lines(outcome := cli(*command), "score")
    assert [alert["start"] for alert in lines(outcome, "atypical")] == ["2024-03-01T12:40:00"]
    batch = json.loads(cli("score", folder, "--undirected", "--by", "step", "--json").out)["rows"]
    assert scores == [{"type": "score"} | row for row in batch]

    (folder / "net-2024-03-01T1245.csv").write_bytes(b"\xff\x00\x01")
    later = time.time() + 150
    monkeypatch.setattr(time, "time", lambda: later)
    outcome = cli(*command)
    assert "T1245.csv" in outcome.err
    (overdue,) = lines(outcome, "overdue")
    assert (overdue["last_file"], overdue["limit_seconds"]) == (path.name, 120)
    assert not lines(cli(*command), "overdue")


def test_watch_survives_a_bad_first_line_and_a_header_alone(cli, tmp_path):
    (path := tmp_path / "rows.txt").write_text("oops\na,b,100\nb,a,200\n")
    outcome = cli("watch", path, "--scores")
    assert "row 1:" in outcome.err
    assert [record["time"] for record in lines(outcome, "score")] == [100, 200]
    path.write_text("time,source,target\n")
    assert cli("watch", path) == (0, "", "")


class Killed(BaseException):
    """Stands for SIGKILL. It holds the files as they were at that instant."""


# The four seeds cover a growing file and a pipe, each with and without a stated lateness.
@pytest.mark.parametrize("seed", range(4))
def test_kills_replays_disorder_and_rotation_give_the_scores_of_one_clean_run(
    cli, tmp_path, monkeypatch, capsys, seed
):
    random, frame = np.random.default_rng(seed), streams.messages(seed, 900)
    frame = streams.with_rows(frame, time=streams.START + 30_000, source="0", target=range(60, 160))
    frame = frame.with_columns(pl.col("time") // 50 * 50)
    (clean := tmp_path / "clean.csv").write_text(frame.write_csv())
    expected = lines(outcome := cli("watch", clean, "--scores", "--directed"), "score")
    alerts = {(kind, line["id"]) for kind in ("atypical", "end") for line in lines(outcome, kind)}
    # Steps arrive out of order, and the rows of one step in their own.
    delays = random.uniform(0, 600, len(frame))[frame["time"].rle_id()]
    arrival = np.argsort(frame["time"].to_numpy() + delays, kind="stable")
    header, rows = csv_lines(frame[arrival])
    (folder := tmp_path / "logs").mkdir()
    log, state = folder / "calls.csv", tmp_path / "state"
    options = ["--state", state, "--directed", *["--lateness", "10m"] * (seed % 2)]
    files, countdown = [state, tmp_path / "state.journal"], [0]

    def killing(method):
        def call(*arguments):
            method(*arguments)
            countdown[0] -= 1
            if countdown[0] == 0:
                raise Killed({path: path.read_bytes() for path in files if path.exists()})

        return call

    for owner, name in [(Journal, "append"), (Journal, "mark_printed"), (nc.Watch, "save")]:
        monkeypatch.setattr(owner, name, killing(getattr(owner, name)))
    monkeypatch.setattr(inputs, "CHUNK_BYTES", 1500)
    monkeypatch.setattr(inputs, "_READ_BYTES", 1500)
    printed, written, counted, rotations = [], 0, 0, 0
    for stop in [*sorted(random.integers(1, len(rows), 6)), len(rows)]:
        countdown[0] = random.integers(1, 12) if stop < len(rows) else -1
        saving = ["--save-every", random.choice(["1ms", "1h"])]
        try:
            if seed % 4 < 2:
                # A watch that has read nothing yet begins with the present file.
                has_begun = state.exists() and nc.Watch.load(state).memo.get("position")
                for piece in np.array_split(np.arange(written, stop), 2):
                    if has_begun and random.random() < 0.5:
                        rotations += 1
                        packed = random.random() < 0.5
                        old = folder / f"calls.csv-2024{rotations:04}{'.gz' * packed}"
                        old.write_bytes((gzip.compress if packed else bytes)(log.read_bytes()))
                        log.write_bytes(b"") if random.random() < 0.5 else log.unlink()
                    is_new = not log.exists() or not log.stat().st_size or random.random() < 0.3
                    with log.open("ab") as file:
                        file.write(header * is_new + b"".join(rows[row] for row in piece))
                written = stop
                outcome = cli("watch", log, "--scores", *options, *saving)
            else:
                first = random.choice([0, max(counted - 10, 0), counted]) if counted else 0
                data = header * bool(first == 0 or random.random() < 0.5) + b"".join(
                    rows[first:stop]
                )
                outcome = piped(cli, monkeypatch, data, *options, *saving)
                counted = max(counted, stop)
            assert outcome.status == 0, outcome.err
            printed += map(json.loads, outcome.out.splitlines())
        except Killed as kill:
            printed += [json.loads(line) for line in capsys.readouterr().out.splitlines()]
            for path in files:
                path.unlink(missing_ok=True)
            for path, content in kill.args[0].items():
                path.write_bytes(content)
            # A sender cannot know what arrived, so it starts again.
            counted = 0
    scores = {record["time"]: record for record in printed if record["type"] == "score"}
    assert [scores[time] for time in sorted(scores)] == [
        pytest.approx(record, abs=1e-9) for record in expected
    ]
    assert alerts
    assert alerts <= {(record["type"], record.get("id")) for record in printed}


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_rows_of_a_pipe_survive_a_real_stop(cli, tmp_path, monkeypatch, stop):
    header, rows = csv_lines(streams.messages(1, 600).unique("time", maintain_order=True))
    whole = lines(piped(cli, monkeypatch, header + b"".join(rows)), "score")
    command = [sys.executable, "-m", "nechain", "watch", "--scores", "--state", tmp_path / "state"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(header + b"".join(rows[:400]))
        process.stdin.flush()
        before = [json.loads(process.stdout.readline()) for _ in range(398)]
        assert "in use" in cli("watch", "--state", tmp_path / "state").err
        process.send_signal(stop)
        process.wait()
    rest = piped(cli, monkeypatch, b"".join(rows[400:]), "--state", tmp_path / "state")
    # A kill may come between printing a batch and noting that.
    assert lines(rest, "score") in (whole[398:], whole if stop == signal.SIGKILL else None)
    assert before == whole[:398]
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


def test_a_replay_prints_nothing(cli, removal, tmp_path, monkeypatch):
    first, again = (
        piped(cli, monkeypatch, removal.read_bytes(), "--state", tmp_path / "state") for _ in "12"
    )
    assert lines(first, "atypical")
    assert again.out == ""
    assert f"left out {len(pl.read_csv(removal)):,} rows counted before" in again.err


def test_a_line_that_is_half_written_counts_once_it_is_whole(cli, tmp_path):
    log, state = tmp_path / "log.csv", tmp_path / "state"
    text = streams.messages(1, 400).with_columns(target="host" + pl.col("target")).write_csv()
    outcomes = []
    for stop in (text.index("\n", 6000) - 2, len(text) - 1):
        log.write_text(text[:stop])
        outcomes.append(cli("watch", log, "--scores", "--state", state))
    scores = {row["time"]: row for outcome in outcomes for row in lines(outcome, "score")}
    assert list(scores.values()) == batch_scores(cli, log)
    # The last line never got its end, and is counted when another file follows.
    (other := tmp_path / "other.csv").write_text(f"{streams.START + 10**5},a,b\n")
    assert events_in(cli("watch", other, "--scores", "--state", state)) == 1
    assert nc.Watch.load(state).status["held_rows"] == 3


def test_following_a_file_through_rotations(cli, tmp_path, monkeypatch):
    header, rows = csv_lines(streams.messages(2, 500))
    log = tmp_path / "calls.log"

    def write(first, stop, path=log):
        with path.open("ab") as file:
            file.write(header * (file.tell() == 0) + b"".join(rows[first:stop]))

    def truncate():
        (tmp_path / "calls.log.2").write_bytes(log.read_bytes() + b"".join(rows[300:320]))
        log.write_bytes(header + b"".join(rows[320:480]))

    changes = [
        lambda: write(0, 100),
        lambda: (write(100, 150), log.rename(tmp_path / "calls.log.1"), log.touch()),
        lambda: write(150, 200, tmp_path / "calls.log.1"),
        lambda: (write(200, 300), (tmp_path / "calls.log.1").unlink()),
        lambda: None,
        truncate,
        lambda: None,
        lambda: write(480, 500),
        lambda: None,
        lambda: os.kill(os.getpid(), signal.SIGTERM),
    ]
    sleep = time.sleep

    def change(seconds):
        is_watch = threading.current_thread() is threading.main_thread() and changes
        changes.pop(0)() if is_watch else sleep(seconds)

    monkeypatch.setattr(time, "sleep", change)
    followed = cli("watch", log, "--follow", "--scores", "--state", tmp_path / "state")
    assert followed.status == 130, followed.err
    ended = cli("watch", log, "--scores", "--state", tmp_path / "state")
    whole = piped(cli, monkeypatch, header + b"".join(rows))
    assert followed.out + ended.out == whole.out


ZEEK_HEADING = "#separator \\x09\n#set_separator\t,\n#path\tconn\n#fields\t{}\n#types\ttime\n"


def calls(count=400):
    frame = streams.messages(5, count).with_columns(pl.col("source", "target") + "-pod")
    index = pl.int_range(pl.len())
    return frame.with_columns(weight=index % 5, proto=pl.when(index % 3 > 0).then(pl.lit("tcp")))


def zeek_log(frame, names):
    rows = frame.rename({"time": "ts", "source": "id.orig_h", "target": "id.resp_h"})[names]
    text = rows.write_csv(separator="\t", include_header=False, null_value="-")
    return ZEEK_HEADING.format("\t".join(names)) + text + "#close\t2024-01-01\n"


@pytest.mark.parametrize("form", ["gz", "breaks", "nested", "zeek", "headers", "parquet", "nec"])
def test_watch_reads_what_info_reads(cli, tmp_path, monkeypatch, form):
    frame, path, options = calls().drop("weight"), tmp_path / f"calls.{form}", []
    (plain := tmp_path / "plain.csv").write_text(frame.write_csv())
    monkeypatch.setattr(inputs, "CHUNK_BYTES", 777)
    if form == "gz":
        path.write_bytes(gzip.compress(plain.read_bytes()))
    elif form == "breaks":
        frame.with_columns(proto=pl.col("proto") + ', "so"\n\nhe said').write_csv(path)
    elif form == "nested":
        frame.select("time", net=pl.struct("source", "target")).write_ndjson(path)
        options = ["--columns", "source=net.source,target=net.target"]
    elif form == "zeek":
        names = ["ts", "id.orig_h", "id.resp_h", "proto"]
        path.write_text(zeek_log(frame[:150], names) + zeek_log(frame[150:], names[::-1]))
    elif form == "headers":
        parts = [frame[:99], frame[99:250], frame[250:, ::-1]]
        path.write_text("".join(part.write_csv(include_bom=True) for part in parts))
    elif form == "parquet":
        frame.write_parquet(path)
    else:
        nc.compress_file(plain, path, fast=True)
    outcome = cli("watch", path, "--scores", *options)
    assert lines(outcome, "score") == batch_scores(cli, plain)
    assert "as directed contacts" in outcome.err
    assert "skipped" not in outcome.err
    if form not in ("parquet", "nec"):
        assert piped(cli, monkeypatch, path.read_bytes(), *options).out == outcome.out


def test_no_row_of_a_real_zeek_log_is_dropped(cli, data):
    path = data / "zeek_conn.jsonl.gz"
    assert events_in(cli("watch", path, "--scores")) == nc.read(path).events


@pytest.mark.parametrize(
    "options",
    [
        ("--rename", r"\d-pod$=pod"),
        ("--nodes", "0-pod,1-pod,2-pod,3-pod"),
        ("--min-weight", 2),
        ("--every", "2m"),
        (
            "--from",
            streams.START + 999,
            "--exclude",
            f"{streams.START + 4000}..{streams.START + 5000}",
        ),
    ],
    ids=lambda options: options[0],
)
def test_shaping_gives_the_scores_of_a_batch_run(cli, tmp_path, monkeypatch, options):
    calls().write_csv(path := tmp_path / "calls.csv")
    monkeypatch.setattr(inputs, "CHUNK_BYTES", 3000)
    scores = lines(cli("watch", path, "--scores", *options), "score")
    assert scores == batch_scores(cli, path, *options)


def test_where_keeps_only_the_rows_that_meet_it(cli, tmp_path):
    frame = calls()
    frame.write_csv(path := tmp_path / "calls.csv")
    frame.filter(pl.col("weight") >= 1, proto="tcp").write_csv(kept := tmp_path / "kept.csv")
    outcome = cli("watch", path, "--scores", "--where", "proto=tcp,udp", "--where", "weight>=1")
    assert lines(outcome, "score") == batch_scores(cli, kept)
    assert events_in(cli("watch", path, "--scores", "--where", "proto!=tcp")) == 134
    assert "has only time" in cli("watch", path, "--where", "port=53").err
    assert "needs a number" in cli("watch", path, "--where", "weight>much").err


def test_late_rows_are_counted_and_the_metrics_say_so(cli, tmp_path):
    header, rows = csv_lines(streams.messages(1, 600))
    rows[450:450] = [rows[3], b"oops\n", rows[5]]
    (path := tmp_path / "calls.csv").write_bytes(header + b"".join(rows))
    outcome = cli("watch", path, "--scores", "--metrics", metrics := tmp_path / "watch.prom")
    assert events_in(outcome) == 602
    assert "counted 2 late rows at the present in all" in outcome.err
    families = text_string_to_metric_families(metrics.read_text())
    values = {
        family.name.removeprefix("nechain_watch_"): family.samples[0].value for family in families
    }
    assert [values[name] for name in ("events", "late_rows", "skipped_inputs")] == [602, 2, 1]
    (other := tmp_path / "notes.txt").write_text("mine")
    assert "something other" in cli("watch", path, "--metrics", other).err
    assert "no node attributes" in cli("watch", path, "--node-attributes", other).err
    assert "different files" in cli("watch", path, "--metrics", path).err


def test_a_snapshot_is_judged_only_when_it_is_whole_and_a_late_one_is_reported(
    cli, tmp_path, monkeypatch
):
    (folder := tmp_path / "snapshots").mkdir()
    frame, began = streams.snapshots(3, 8), time.time()
    command = ["watch", folder, "--once", "--scores", "--undirected", "--state", tmp_path / "state"]
    texts = [frame.filter(time=day).drop("time").write_csv() for day in range(8)]
    paths = [folder / f"net-2024-03-0{day + 1}.csv" for day in range(8)]
    seconds = [2]
    monkeypatch.setattr(time, "time", lambda: began + seconds[0])
    for day in (0, 1, 3, 4):
        paths[day].write_text(texts[day])
    (folder / "net-2099-01-01.csv").write_text(texts[0])
    seconds[0] = 100
    first = cli(*command)
    assert len(lines(first, "score")) == 4
    assert "2099-01-01.csv: its date is far in the future" in first.err
    (folder / "net-2099-01-01.csv").unlink()

    paths[2].write_text(texts[2])
    with paths[5].open("w") as writer:
        writer.write(texts[5][:500])
        writer.flush()
        held_open = cli(*command)
        writer.write(texts[5][500:])
    assert "03-03.csv: came late" in held_open.err
    assert sys.platform != "linux" or not lines(held_open, "score")
    assert "came late" not in cli(*command).err

    # A writer that closes the file between its parts, and pauses for three seconds.
    paths[6].write_text(texts[6][: texts[6].index("\n", 500) + 1])
    began, seconds[0] = paths[6].stat().st_ctime, 0

    def pass_time(_):
        seconds[0] += 1
        if seconds[0] == 3:
            paths[6].write_text(texts[6])

    monkeypatch.setattr(time, "sleep", pass_time)
    (score,) = lines(cli(*command), "score")
    assert score["events"] < 30


def test_a_stop_is_put_off_until_the_state_is_saved(cli, removal, tmp_path, monkeypatch):
    whole, feed = cli("watch", removal, "--scores").out, Session.feed
    monkeypatch.setattr(inputs, "CHUNK_BYTES", 20_000)
    with monkeypatch.context() as patch:
        patch.setattr(Session, "feed", lambda *a: (signal.raise_signal(signal.SIGINT), feed(*a)))
        stopped = cli("watch", removal, "--scores", "--state", tmp_path / "state")
    assert stopped.status == 130
    rest = cli("watch", removal, "--scores", "--state", tmp_path / "state")
    assert sorted((stopped.out + rest.out).splitlines()) == sorted(whole.splitlines())


def test_options_that_are_refused_leave_no_state_behind(cli, tmp_path):
    calls().write_csv(path := tmp_path / "calls.csv")
    refused = cli("watch", path, "--rename", ".*=", "--state", tmp_path / "state")
    assert "without a label" in refused.err
    assert list(tmp_path.iterdir()) == [path]
    assert cli("watch", path, "--rename", "-pod=", "--state", tmp_path / "state").status == 0
    assert "other shaping" in cli("watch", path, "--every", 9, "--state", tmp_path / "state").err


def test_a_baseline_judges_other_data_and_does_not_change(cli, tmp_path):
    usual, other, state = tmp_path / "usual.csv", tmp_path / "other.csv", tmp_path / "state"
    streams.messages(1, 3000).write_csv(usual)
    cli("watch", usual, "--state", state)
    saved, earlier = state.read_bytes(), streams.messages(2, 60)
    # A flood so near the start would be all that a new watch knows.
    flood = streams.with_rows(
        earlier, time=range(streams.START + 99, streams.START + 399), source="0", target="1"
    )
    flood.write_csv(other)
    outcome = cli("watch", other, "--baseline", state, "--scores")
    assert events_in(outcome) == len(flood)
    assert any({"0", "1"} <= set(alert["nodes"]) for alert in lines(outcome, "atypical"))
    assert not lines(cli("watch", other), "atypical")
    earlier.write_csv(other)
    assert not lines(cli("watch", other, "--baseline", state), "atypical")
    assert state.read_bytes() == saved
