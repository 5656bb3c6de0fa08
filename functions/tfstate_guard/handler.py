"""The Lambda's entry point: events in, wiring, and nothing more."""

import functools
import gc
import os
from collections.abc import Mapping
from typing import Any

# Imports leave next to no garbage, and looking for it among them is a tenth of a cold start.
gc.disable()
try:
    import msgspec
    from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
    from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from tfstate_guard.aws import Clients
    from tfstate_guard.guard.bucket import GuardedBucket
    from tfstate_guard.guard.crowds import Crowd
    from tfstate_guard.guard.sweep import sweep
    from tfstate_guard.guard.worker import Worker
    from tfstate_guard.settings import SETTINGS_VARIABLE, Settings
    from tfstate_guard.telemetry import count, logger, metrics
finally:
    gc.freeze()
    gc.enable()


@functools.cache
def _wire(settings_json: str) -> GuardedBucket:
    aws, settings = Clients(), msgspec.json.decode(settings_json, type=Settings)
    if settings.stored_keys:
        settings = settings.with_stored_keys(aws("ssm").get_parameter)
    return GuardedBucket(aws, settings.bucket, settings)


@functools.cache
def _crowd(_: GuardedBucket) -> Crowd:
    return Crowd()


@logger.inject_lambda_context
@metrics.log_metrics
def handler(event: dict[str, Any], context: LambdaContext) -> Mapping[str, object]:
    """Takes a batch from SQS, or a task from the schedule or from `doctor`."""
    guard = _wire(os.environ[SETTINGS_VARIABLE])
    metrics.add_dimension("bucket", guard.settings.bucket)
    count("Invocations")

    def seconds_left() -> float:
        return context.get_remaining_time_in_millis() / 1000

    match event.get("task"):
        case "sweep":
            return {"queued": sweep(guard, seconds_left)}
        case "check-accounts":
            return {"missing_roles": guard.prober.missing_roles()}
    # A batch of messages that all wait for a lock is no failure.
    processor = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
    records = [SQSRecord(record) for record in event.get("Records", [])]
    worker = Worker(guard, seconds_left, [record.body for record in records])
    worker.thin_out(records, _crowd(guard))
    worker.check_side_by_side(records)
    return process_partial_response(event, worker.handle, processor, context)
