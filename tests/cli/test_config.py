import subprocess
import sys

import pytest

from tfstate_guard.settings import KeyOverrides, Policy
from tfstate_guard_cli.common.config import read_policy
from tfstate_guard_deploy.options import SettingError, options_from_context

FILE = """\
# Für alle
lock_tables = ["locks"]
emails = ["ops@example.com"]
accounts = [111122223333, "012345678901", "4444-5555-6666"]
organization = "o-a1b2c3d4e5"
probe_role = "probe"
mode = "alert"

[[keys]]
pattern = "prod/é*"
mode = "restore"
partial_loss = "hold"

[[keys]]
pattern = "dev/*"
hold = false
large_wipe = 5
"""
MEANT = Policy(
    lock_tables=("locks",),
    accounts=("111122223333", "012345678901", "444455556666"),
    organization="o-a1b2c3d4e5",
    probe_role="probe",
    mode="alert",
    keys=(
        KeyOverrides(pattern="prod/é*", mode="restore", partial_loss="hold"),
        KeyOverrides(pattern="dev/*", hold=False, large_wipe=5),
    ),
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "guard.toml"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_the_cli_and_the_stack_read_a_file_however_it_was_saved(path, encoding, newline):
    path.write_text(FILE, encoding=encoding, newline=newline)
    assert read_policy(path, "state") == MEANT
    assert options_from_context({"config": str(path), "bucket": "state"}).policy() == MEANT


def test_context_overrides_the_file(path):
    path.write_text(f'bucket = "state"\n{FILE}', encoding="utf-8")
    options = options_from_context({"config": str(path), "mode": "restore", "emails": ""})
    assert (options.bucket, options.mode, options.emails, options.keys) == (
        "state",
        "restore",
        (),
        MEANT.keys,
    )


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (None, "No such file"),
        (b"# F\xfcr alle", "Save it as UTF-8"),
        (b"#" * 1_000_001, "at most 1,000,000 bytes"),
        (b"mode = alert", "line 1"),
        (b"mode = " + b"[" * 5000, "not TOML"),
        ("mode = “alert”".encode(), "straight quotes"),
        (b"accounts = [012345678901]", "starts with 0"),
        (b"accounts = [12345678901]", "12 digits"),
        (b'organisation = "o-a1b2c3d4e5"', "Did you mean 'organization'?"),
        (b'partial-loss = "hold"', "Did you mean 'partial_loss'?"),
        (b'[[key]]\npattern = "a"', "Did you mean 'keys'?"),
        (b'[keys]\npattern = "a"', "two brackets"),
        (b'[[keys]]\nmode = "alert"', "needs a pattern"),
        (b'[[keys]]\npattern = "prod/"', "'prod/*'"),
        (
            b'[[keys]]\npattern = "a"\n[[keys]]\npatern = "b"',
            "table 2: Unknown setting 'patern'. Did you mean",
        ),
        (b'[[keys]]\npattern = "a"\nemails = ["a@example.com"]', "above the first [[keys]]"),
        (b'[[keys]]\npattern = "a"\npartial_loss = "holds"', "Did you mean 'hold'?"),
        (b'[[keys]]\npattern = "team/*"\nhold = false\n' * 10_000, "Setting 'keys': it takes 400,003 bytes"),
        (f"accounts = {list(range(10**11, 10**11 + 200))}".encode(), "Give 'organization' instead"),
        (b'probe_role = "arn:aws:iam::111122223333:role/probe"', "without its ARN"),
        (b'slack_secret = "https://hooks.example.com/hunter2"', "Secrets Manager"),
        (b'bucket = "other"', "is for the bucket other"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_in_one_line(path, content, advice):
    if content:
        path.write_bytes(content)
    with pytest.raises(SettingError) as refusal:
        read_policy(path, "state")
    (line,) = str(refusal.value).splitlines()
    assert advice in line
    assert "hunter2" not in line


def test_reading_a_file_needs_no_cdk():
    script = (
        "import sys, tfstate_guard_cli.common.config; "
        "sys.exit(bool({'aws_cdk', 'constructs'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
