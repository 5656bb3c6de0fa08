"""What `run` stores. A pipeline's release and the guard's can differ, so these samples never change."""

from tfstate_guard.guard.sweep import sweep

KEY = "prod/terraform.tfstate"
JOURNAL = (
    '{"format":1,"id":"r1","key":"prod/terraform.tfstate","who":"ci","start":100,"heartbeat":110,"version":null,'
    '"lock_file":true,"lock_table":null,"locked_by":101,"outcome":"errored","errored_version":"v9"}'
)
STEPS = (
    '[{"event":"started","address":"aws_vpc.a","type":"aws_vpc"},'
    '{"event":"created","address":"aws_vpc.a","type":"aws_vpc","id":"vpc-1","import_id":"vpc-1"}]'
)
PLAN = (
    '{"kind":"expect","format":1,"id":"p1","key":"prod/terraform.tfstate","who":"ci","start":100,"end":86500,'
    '"version":"v1","lineage":"l","objects":[["delete","aws_vpc.b","aws_vpc","vpc-2"]],"complete":true,'
    '"journal":"r1"}'
)
ITEMS = [
    {"pk": f"pipeline#{KEY}", "sk": "journal#r1#", "journal": JOURNAL},
    {"pk": f"pipeline#{KEY}", "sk": "journal#r1#00000000", "steps": STEPS},
    {"pk": f"pipeline#{KEY}", "sk": "intent#86500#p1", "intent": PLAN},
    {"pk": "journals", "sk": "f7db1f6ccae02e6b#r1", "key": KEY, "id": "r1"},
]


def test_they_open_whole(world):
    for item in ITEMS:
        stored = {name: {"S": value} for name, value in item.items()}
        world.aws("dynamodb").put_item(TableName=world.settings.ledger_table, Item=stored)

    sweep(world.deployment, lambda: 180)
    (alert,) = world.serve()

    assert (alert["rule"], alert["versions"]["errored"], alert["writer"]["who"]) == (
        "upload-failed",
        "v9",
        "ci",
    )
    assert 'id = "vpc-1"' in alert["findings"][0]["import_block"]
    (plan,) = world.deployment.ledger.declarations.of(KEY, 100)
    assert (plan.version, plan.objects[0].id, plan.end) == ("v1", "vpc-2", 3710)
