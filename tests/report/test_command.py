import gzip
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import nechain as nc

FIVE = """source,target,time
a,b,2024-03-01
b,c,2024-03-02
a,b,2024-03-04
c,d,2024-03-05
d,a,2024-03-09
"""
TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


@pytest.fixture
def five(tmp_path):
    path = tmp_path / "private" / "five.csv"
    path.parent.mkdir()
    path.write_text(FIVE)
    return path


def test_without_data_it_says_that_it_simulates_and_fits_a_screen(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    status, out, _ = cli("analyze")
    assert status == 0
    assert out.startswith("A simulated example\n  Simulated messages in four teams")
    assert "Atypical stretches" in out
    assert len(out.splitlines()) <= 40
    assert max(map(len, out.splitlines())) <= 100


def test_json_adds_to_what_info_says(cli, five):
    outcome = cli("analyze", five, "--json", "--undirected")
    facts, info = (
        json.loads(outcome.out),
        json.loads(cli("info", five, "--json", "--undirected").out),
    )
    for key in ("kind", "directed", "nodes", "events", "start", "end"):
        assert facts[key] == info[key]
    assert facts["bits_per_event"] == pytest.approx(facts["codes"]["adaptive"]["total"])
    assert facts["atypical"] == []
    assert "five.csv" in outcome.err


def test_json_gives_the_findings_in_the_terms_of_the_input(cli, example):
    facts = json.loads(cli("analyze", "--json", "--quick").out)
    assert facts["mechanisms"] == example.explanation.mechanisms.to_dicts()
    assert facts["changes"][0]["time"] == example.history.format_time(example.changes[0].time)
    assert facts["fit"]["laws"]
    assert list(facts["codes"]) == ["naive", "chain", "adaptive"]
    listed, first = facts["atypical"], example.atypical[0]
    assert len(listed) == len(example.atypical)
    assert listed[0]["start"] == example.history.format_time(first.start)
    assert listed[0]["end"] == example.history.format_time(first.end)


def test_the_page_records_the_options_but_no_folder_and_is_the_same_each_time(cli, five, tmp_path):
    report, pages = tmp_path / "report.html", []
    for _ in range(2):
        assert cli("analyze", five, "-o", report, "--lifetime", "2d").status == 0
        pages.append(report.read_text())
    assert pages[0] == pages[1]
    assert "lifetime=2d" in pages[0]
    assert "private" not in pages[0]


def test_a_file_that_is_not_a_report_is_kept(cli, five):
    status, out, err = cli("analyze", five, "-o", five)
    assert (status, out, five.read_text()) == (1, "", FIVE)
    assert "--force" in err


def test_several_files_get_a_page_each(cli, five, tmp_path):
    namesake = tmp_path / "five.csv"
    namesake.write_text(FIVE + "a,e,2024-03-10\n")
    outcome = cli("analyze", five, namesake, "-o", tmp_path / "pages", "--json", "--workers", 2)
    assert [each["events"] for each in json.loads(outcome.out)["analyses"]] == [5, 6]
    assert "5 contacts among" in (tmp_path / "pages" / "five.csv.html").read_text()
    assert "6 contacts among" in (tmp_path / "pages" / "five.csv (2).html").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["bad.csv", "-o", "out.html"], "bad.csv"),
        (["private/five.csv", "bad.csv", "-o", "pages"], "bad.csv"),
        (["private/five.csv", "private/five.csv", "-o", "out.html"], "folder"),
        (["private/five.csv", "--from", "2030-01-01", "-o", "out.html"], "five.csv"),
        (["private/five.csv", "--false-alarm-rate", "5"], "false-alarm"),
        (["--undirected"], "need DATA"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(
    cli, five, tmp_path, monkeypatch, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    Path("bad.csv").write_text("source,target,time\na,,1\n")
    status, out, err = cli("analyze", *arguments)
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert cause in err
    assert {path.name for path in tmp_path.iterdir()} == {"bad.csv", "private"}


def test_the_tutorial_runs_on_its_history(cli, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (
        (data / "CollegeMsg.txt").open("rb") as plain,
        gzip.open("CollegeMsg.txt.gz", "wb", 1) as packed,
    ):
        shutil.copyfileobj(plain, packed)
    blocks = "".join(re.findall(r"^```sh\n(.*?)^```", TUTORIAL.read_text(), re.M | re.S))
    commands = [shlex.split(line)[1:] for line in blocks.splitlines() if line.startswith("nechain")]
    outcomes = [cli(*command) for command in commands]
    assert len(commands) >= 5
    assert [outcome.err for outcome in outcomes if outcome.status] == []
    assert any("59,835 contacts among 1,899 nodes" in outcome.out for outcome in outcomes)
    page = Path("college.html").read_text()
    assert 'class="missing' not in page
    assert len(page.encode()) < 3e6


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_folder_of_pages_appears_whole_or_not_at_all(cli, five, tmp_path, monkeypatch, failure):
    written = []

    def fail_on_the_second(descriptor):
        written.append(descriptor)
        if len(written) == 2:
            raise failure

    monkeypatch.setattr("os.fsync", fail_on_the_second)
    assert cli("analyze", five, five, "-o", tmp_path / "pages").status in (1, 130)
    assert len(written) == 2
    assert not (tmp_path / "pages").exists()


@pytest.mark.parametrize("has_earlier_report", [False, True])
def test_a_file_that_appears_during_the_analysis_is_kept(
    cli, five, tmp_path, monkeypatch, has_earlier_report
):
    path = tmp_path / "report.html"
    if has_earlier_report:
        path.write_text('<!doctype html>\n<html lang="en" data-generator="nechain">')

    def intrude(_):
        path.write_text("mine")
        return "page"

    monkeypatch.setattr(nc.Analysis, "to_html", intrude)
    assert cli("analyze", five, "-o", path).status == 1
    assert path.read_text() == "mine"
