"""What the product finds around it in a schedule: the cloud's clock, no threads, and a log in memory."""

import contextlib
import io
import logging
import random
import time
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from typing import NamedTuple

from tfstate_guard.settings import FAILURES_METRIC
from tfstate_guard.telemetry import logger, metrics


class _Id(str):
    """Stands in for a UUID, so that a seed always gives the same calls."""

    hex = property(str)


class Line(NamedTuple):
    level: int
    message: str
    fields: dict
    errors: list  # Each as its type's name and its text, followed by those that led to it.


class Log:
    """It keeps all that a line is made of. To format the lines too would take a twentieth of the time."""

    def __init__(self):
        self.lines, self.printed = [], io.StringIO()

    def writer(self, level):
        def write(message, exc_info=None, **fields):
            errors = []
            while exc_info:
                errors.append((type(exc_info).__name__, str(exc_info)))
                exc_info = exc_info.__cause__ or exc_info.__context__
            self.lines.append(Line(level, message, fields, errors))

        return write

    def raised(self):
        """The types of the errors that the guard went on after."""
        causes = (str(line.fields.get("cause")).partition("the outbox: ")[2] for line in self.lines)
        return {line.errors[0][0] for line in self.lines if line.errors} | set(filter(None, causes))

    def failures(self):
        """Powertools prints the metrics once one has 100 values."""
        errors = sum(line.level == logging.ERROR for line in self.lines)
        return errors + self.printed.getvalue().count(f'"{FAILURES_METRIC}"')

    def __str__(self):
        return f"{self.lines}{self.printed.getvalue()}"


@contextlib.contextmanager
def replaced(*replacements):
    """Like `patch.object` for each owner, name and value, but quicker."""
    originals = [(owner, name, vars(owner).get(name)) for owner, name, _ in replacements]
    for replacement in replacements:
        setattr(*replacement)
    try:
        yield
    finally:
        for owner, name, original in originals:
            delattr(owner, name) if original is None else setattr(owner, name, original)


@contextlib.contextmanager
def simulated(scheduler, log):
    def submit(_, work, *given):
        future, outer, scheduler.in_pool = Future(), scheduler.in_pool, True
        try:
            future.set_result(work(*given))
        except Exception as error:
            future.set_exception(error)
        finally:
            scheduler.in_pool = outer
        return future

    numbers = count()
    levels = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
    with (
        replaced(
            (time, "time", lambda: scheduler.cloud.now),
            (time, "sleep", scheduler.sleep),
            (random, "randint", scheduler.random.randint),
            (uuid, "uuid4", lambda: _Id(f"{next(numbers):032x}")),
            (ThreadPoolExecutor, "submit", submit),
            (
                logging.Logger,
                "warning",
                lambda _, *said: log.lines.append(Line(logging.WARNING, said, {}, [])),
            ),
            *((logger, name, log.writer(level)) for name, level in levels.items()),
        ),
        contextlib.redirect_stdout(log.printed),
        contextlib.redirect_stderr(log.printed),
    ):
        yield
    metrics.clear_metrics()
