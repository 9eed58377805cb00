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


@pytest.mark.parametrize("options", [["--rename", "support=x"], ["--nodes", "@kept.txt"]])
def test_no_section_holds_a_hidden_label(cli, example, tmp_path, monkeypatch, options):
    """The hidden nodes are a group, the values of two attributes, and the incident's cause."""
    monkeypatch.chdir(tmp_path)
    nc.write(example.history, "mail.csv")
    labels = example.history.labels.alias("node")
    (tmp_path / "kept.txt").write_text("\n".join(labels.filter(~labels.str.contains("support"))))
    (folder := tmp_path / "private").mkdir()
    boss = labels.str.replace(r"\d+", "1").replace("sales-1", "support-2")
    labels.to_frame().with_columns(name=labels, boss=boss).write_csv(folder / "people.csv")
    arguments = ("analyze", "mail.csv", "--node-attributes", folder / "people.csv", *options)
    facts = cli(*arguments, "--quick", "--json", "-o", "page.html")
    for form in (facts.out, (tmp_path / "page.html").read_text()):
        assert "attribute:boss" in form
        assert "support-" not in form
        assert "private" not in form
