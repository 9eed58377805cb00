"""A report may be passed on, so no form of it holds a label that was renamed or left out."""

import json

import pytest

import nechain as nc


def write_contacts(path, *labels):
    """Contacts between bob and carol, after one from each of these labels."""
    senders = [*labels, "carol", "carol", "carol"]
    rows = (f'"{sender}",bob,{time}\n' for time, sender in enumerate(senders))
    path.write_text("source,target,time\n" + "".join(rows))
    return path


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["alice"], ["--rename", "alice=anon"]),
        (["alice"], ["--rename", "@alice.csv"]),
        (["alice"], ["--rename", "alice=anon", "--nodes", "alice,bob,carol"]),
        (["alice", "alice.0"], ["--nodes", "bob,carol"]),
        (["alice's é", "alice's e\u0301"], ["--from", "2"]),
    ],
    ids=["pattern", "map", "not found", "decimal twins", "lookalikes"],
)
def test_no_form_of_the_report_holds_a_hidden_label(cli, tmp_path, monkeypatch, labels, options):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "alice.csv").write_text("old,new\nalice,anon\n")
    data = write_contacts(tmp_path / "mail.csv", *labels)
    text = cli("analyze", data, *options, "-o", "page.html")
    facts = cli("analyze", data, *options, "--json")
    for form in (text.out, facts.out, (tmp_path / "page.html").read_text()):
        assert "carol" in form
        assert "alice" not in form


def test_notes_quote_only_the_labels_that_are_still_there(tmp_path):
    history = nc.read(write_contacts(tmp_path / "mail.csv", "alice", "alice.0"))
    assert "'alice.0'" in " ".join(history.notes)
    assert nc.analyze(history).history.notes == history.notes
    hidden = nc.analyze(history.rename({"alice": "x", "alice.0": "y"}))
    assert "alice" not in str(hidden) + json.dumps(hidden.to_dict()) + hidden._repr_html_()
    assert r"--rename '\.0$='" in " ".join(hidden.history.notes)
