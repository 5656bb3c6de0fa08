"""What the index has of a key."""


def indexed(world, key):
    rows = world.deployment.ledger.objects.rows_of(key.name)
    return sorted(
        (t.entry.address.partition(".")[2], t.left) for r in rows if (t := r.tracking).entry.address
    )
