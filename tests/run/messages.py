"""Messages as `apply -json` prints them."""

import msgspec

from tfstate_guard_cli.run.messages import Message

ADDRESS = "google_compute_instance.vm0"


def message(line, address=ADDRESS):
    kind, action, *id = line.split()
    hook = {"resource": {"addr": address}, "action": action} | (
        {"id_key": "id", "id_value": id[0]} if id else {}
    )
    return msgspec.convert({"type": f"apply_{kind}", "hook": hook}, Message)
