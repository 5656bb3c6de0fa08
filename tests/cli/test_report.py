import re
from html.parser import HTMLParser

import pytest

from tests.support.cli import HOSTILE, data, deny, erase_guard, refusal, run
from tests.support.world import SECRET, encrypted, generated, marks, password, state, thing, unprobeable


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text.append(data)

    def having(self, name):
        """The attributes of each tag of this class."""
        return [tag for _, tag in self.tags if name in tag.get("class", "").split()]

    def open_incidents(self):
        articles = (tag for name, tag in self.tags if name == "article" and "past" not in tag["class"])
        return [tag["id"].removeprefix("incident-") for tag in articles if "id" in tag]

    def says(self, words):
        return words in "".join(self.text)


@pytest.fixture
def page_of(world, tmp_path):
    def report(*flags):
        run("report", f"s3://{world.bucket}", "-o", tmp_path / "r.html", *flags)
        assert SECRET not in (tmp_path / "r.html").read_text("utf-8")
        return Page(tmp_path / "r.html")

    return report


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
        "held": 1,
        "open": 1,
    }
    page = Page(path)
    assert SECRET not in path.read_text("utf-8")
    titles = "Lost state restored and held", "Lost: a guard would have restored the state and held it"
    listed = "random_string.db  (put back)", "google_compute_instance.vm1  vm-1"
    assert {*titles, *listed, *alert["next"]} <= set(page.text)
    assert [entry["data-key"] for entry in page.having("entry")] == [key.name, "unseen", "calm"]
    assert page.open_incidents() == [alert["id"]]


def test_what_the_guard_let_pass_is_not_judged_again(world, page_of, monkeypatch):
    sns, roles = world.aws("sns"), world.roles("a")
    arn = sns.create_topic(Name="again")["TopicArn"]
    key = world.tracking([*roles, thing("aws_sns_topic", "again", {"id": arn, "arn": arn})])
    sns.delete_topic(TopicArn=arn)
    key.run(state(roles, 6))
    assert key.look() == []
    sns.create_topic(Name="again")  # Today it looks like an orphan.
    assert data("backtest", key.address)["summary"]["warnings"] == 1
    assert not page_of().says("would have")
    key.delete()
    assert page_of().says("Lost: a guard would have restored")
    deny(monkeypatch, "DescribeTable", "AccessDeniedException")
    assert page_of().says("Orphaned: a guard would have alerted")


def test_what_came_before_the_guard_is_worked_out(world, page_of):
    world.later(-1000)
    key = world.key()
    key.run(first := state(unprobeable(2), 5))
    key.delete()
    world.later(600)
    key.copy_over(first)
    world.later(1000)
    key.run(state(unprobeable(3), 6))
    assert key.look() == []
    page = page_of()
    assert page.says("Lost: a guard would have restored")
    assert "restored after 10 min" in page.text
    assert page.says("Nothing is held or open.")
    erase_guard(world)
    assert page_of().says("No guard watches this bucket")


def test_an_erased_key_and_the_buckets_own_fault_are_in_view(world, page_of):
    key = world.tracking(unprobeable(2))
    key.s3.delete_object(**key.where, VersionId=key.written[-1])
    key.look()
    key.s3.put_bucket_notification_configuration(Bucket=world.bucket, NotificationConfiguration={})
    world.sweep()
    opened, page = data("status", f"s3://{world.bucket}")["open"][::-1], page_of()
    assert [alert["rule"] for alert in opened] == ["erased", "no-events"]
    assert page.open_incidents() == [alert["id"] for alert in opened]
    assert {"absent", "The whole bucket", "google_compute_instance.vm1  vm-1", *opened[1]["next"]} <= set(
        page.text
    )


def test_an_incident_that_is_over_says_how_it_ended(world, page_of):
    key = world.tracking(roles := world.roles("a", "b", "c"))
    key.run(state(roles[:2], 6))
    [alert] = key.look()
    assert page_of().says("though AWS still had them (1)")
    run("resolve", f"s3://{world.bucket}", alert["id"], "--note", HOSTILE, typing="y\n")
    page = page_of()
    assert (page.having("card"), page.says(f"The note says: {HOSTILE}")) == ([], True)


def test_a_restore_by_hand_names_who_did_it_and_is_no_incident(world, page_of):
    key = world.tracking(unprobeable(3))
    key.run(state([], 6))
    [alert] = key.look()
    world.later(3 * 24 * 3600)
    run("restore", key.address, f"--version={alert['versions']['before']}", "--yes")
    page, who = page_of(), world.aws("sts").get_caller_identity()["Arn"]
    assert page.says(f"Restored by {who} at ")
    assert {"restored after 3 days", "1 past"} <= set(page.text)


def test_a_hold_with_no_incident_still_gets_its_command(world, page_of):
    key = world.tracking(world.roles("a"))
    key.run(state([], 6))
    key.look()
    erase_guard(world)
    assert {"State held", f"tfstate-guard release {key.address}"} <= set(page_of().text)


def test_settings_from_a_file_leave_holds_as_they_are(world, page_of, tmp_path):
    key = world.tracking(world.roles("a"), locking="table")
    key.run(state([], 6))
    key.look()
    (config := tmp_path / "guard.toml").write_text('mode = "alert"\nlock_tables = []\n')
    assert len(page_of("--config", config).having("held")) == 2  # On its card and in its row.


def test_of_a_tracked_object_only_identifiers_that_may_be_shown_are_there(world, page_of):
    arn = "arn:aws:sns:us-east-1:111122223333:"
    world.tracking(
        [
            thing("aws_sns_topic", "plain", {"id": "t", "arn": f"{arn}t", "policy": SECRET}),
            thing(
                "aws_sns_topic", "arn", {"id": "u", "arn": arn + SECRET}, sensitive_attributes=marks("arn")
            ),
            thing("google_project", "id", {"id": SECRET}, sensitive_attributes=marks("id")),
            password(),
        ]
    )
    [tracked] = (text for text in page_of().text if "aws_sns_topic" in text)
    assert re.findall(r"^tracks (\S+)", tracked, re.M) == [
        "aws_sns_topic.arn",
        "aws_sns_topic.plain",
        "google_project.id",
        "random_string.db",
    ]
    assert f"aws_sns_topic.plain  t  {arn}t" in tracked


def test_what_has_no_count_is_never_drawn_as_zero(world, page_of, monkeypatch):
    for name, body in (
        ("a", encrypted(999, 6)),
        ("b", b"junk"),
        ("c", b""),
        ("d", None),
        ("e", state([], 6)),
    ):
        key = world.key(f"{name}.tfstate", locking=None)
        key.save(state(unprobeable(2, name), 5))
        world.later(1000)
        key.delete() if body is None else key.copy_over(body)
    world.key("f.tfstate", locking=None).save(state(unprobeable(2), 5))
    deny(monkeypatch, "GetObject", when=lambda params: params["Key"] == "f.tfstate")
    page = page_of()
    kinds = {"encrypted", "no-state", "zero-bytes", "deleted", "unreadable"}
    for part in ("count", "band", "swatch"):
        assert {tag["class"].removeprefix(part).strip() for tag in page.having(part)} - {""} == kinds
    assert sum("V100.0" in line["d"] for line in page.having("line")) == 2  # The two charts of the empty one.
    assert page.says("3 uncounted")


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
    assert (hostile in page.text, page.says(f"]  {hostile}")) == (True, True)  # The key and the id.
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


def test_an_orphans_arn_can_be_searched_unless_the_write_that_lost_it_shows_it_to_be_secret(world, page_of):
    arn = "arn:aws:sns:us-east-1:111122223333:"
    topics = [thing("aws_sns_topic", id, {"id": id, "arn": arn + name}) for id, name in ("aa", ("b", SECRET))]
    key = world.tracking(topics)
    key.run(state([generated()], 6))
    key.look()
    assert page_of().says(f"lost aws_sns_topic.a  a  {arn}a")
