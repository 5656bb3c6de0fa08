"""Running `backtest`, `history` and `restore`, and reading their answers."""

from tests.support.cli import data
from tfstate_guard.state.read import read_state


def backtest(world, *words, prefix=""):
    return data("backtest", f"s3://{world.bucket}/{prefix}", *words)


def outcomes(answer):
    return [(f["alert"]["key"], f["alert"]["verdict"], f["would"]) for f in answer["findings"]]


def rows(key, *words):
    return data("history", key.address, *words)["versions"]


def verdicts(key, *words):
    return [row["verdict"] and row["verdict"]["name"] for row in rows(key, *words)]


def restore(address, *words, status=0):
    [result] = data("restore", address, *words, status=status)["keys"]
    return result


def addresses(listed):
    return [each["address"] for each in listed]


def tracked(key):
    return sorted(o.address for o in read_state(key.head()).objects)
