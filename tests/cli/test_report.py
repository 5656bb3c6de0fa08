from html.parser import HTMLParser

from tests.support.cli import HOSTILE, data, refusal, run
from tests.support.world import SECRET, encrypted, password, state, thing, unprobeable


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text.append(data)


def test_it_shows_recorded_and_worked_out_incidents_and_no_value(world, tmp_path):
    roles = world.roles("a", "b")
    key = world.tracking([*roles, password()])
    key.run(state([], 6))
    [alert] = key.look()
    world.destroy(roles)
    world.tracking(unprobeable(2), "unseen").delete()
    world.tracking(unprobeable(1, "calm"), "calm")
    path = tmp_path / "report.html"
    assert data("report", f"s3://{world.bucket}", "-o", path) == {
        "path": str(path),
        "states": 3,
        "incidents": 2,
    }
    page = Page(path)
    assert SECRET not in path.read_text("utf-8")
    assert {"Restored and held", "Would have restored the state", "random_string.db", "vm-1"} <= set(
        page.text
    )
    assert [text for text in page.text if text in (key.name, "unseen", "calm")] == [
        "unseen",
        key.name,
        "calm",
    ]
    assert ("a", {"href": f"#incident-{alert['id']}"}) in page.tags


def test_the_line_follows_the_count_and_breaks_where_it_is_unknown(world, tmp_path):
    key = world.key(locking=None)
    for body in (
        state(unprobeable(2), 1),
        state(unprobeable(4), 2),
        encrypted(999, 3),
        state(unprobeable(1), 4),
    ):
        key.save(body)
        world.later(100_000)
    run("report", key.address, "-o", tmp_path / "r.html")
    spark, _ = (tag["d"] for _, tag in Page(tmp_path / "r.html").tags if tag.get("class") == "line")
    assert spark == "M0 50.0H25.0V0.0H50.0M75.0 75.0H100"


def test_keys_and_addresses_stay_text(world, tmp_path):
    hostile = f"</script></title></style>{HOSTILE}"
    things = [thing("google_project", "p", {"id": hostile}, index_key=hostile)]
    key = world.tracking(things, hostile)
    key.delete()
    run("report", key.address, "-o", tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert page.text.count(hostile) == 2  # The key and the id.
    names = [name for name, _ in page.tags]
    assert ("img" not in names, names.count("script")) == (True, 1)
    assert not any(name == "src" or name.startswith("on") for _, tag in page.tags for name in tag)


def test_it_replaces_only_an_earlier_report(world, tmp_path):
    bucket, other = f"s3://{world.bucket}", tmp_path / "terraform.tfstate"
    for _ in range(2):
        run("report", bucket, "-o", tmp_path / "r.html")
    other.write_text("{}")
    assert "is no report" in refusal("report", bucket, "-o", other)
    assert "is no report" in refusal("report", bucket, "-o", tmp_path)
    assert "No such file or directory" in refusal("report", bucket, "-o", tmp_path / "missing/r.html")
    assert other.read_text() == "{}"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r.html", "terraform.tfstate"]
