"""Stopping the guard part-way."""

WRITES = {"PutObject", "DeleteObject", "PutItem", "UpdateItem", "DeleteItem", "TransactWriteItems", "Publish"}


class Stopped(BaseException):
    pass


def stop_after_write(world, number):
    """From then on no call leaves the guard, so none of its clean-up takes effect."""

    def refuse(*_):
        if sum(name in WRITES for name, _ in world.calls) >= number:
            raise Stopped

    world.calls.clear()
    world.guard_aws.before.append(refuse)
