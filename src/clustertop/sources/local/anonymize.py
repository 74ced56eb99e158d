"""What the text in a machine's records holds, for `capture --anonymize`."""

from clustertop.privacy.names import Names, base_rules
from clustertop.privacy.rules import Fields
from clustertop.sources.local import wire


def rules(names: Names, records: wire.Records) -> Fields:
    process: Fields = {"type": names.keyword, "process_name": names.job, "user": names.user}
    card: Fields = {
        "product_name": names.hardware,
        "product_architecture": names.hardware,
        "uuid": names.uuid,
        "selector": names.selector,
        "fault": names.text,
        "doubt": names.text,
        "compute_mode": names.keyword,
        "driver_model": names.keyword,
        "mig_devices": {"profile": names.hardware, "uuid": names.uuid},
        "processes": process,
    }
    return {
        **base_rules(names),
        "hosts": {
            "name": names.host,
            "driver_version": names.version,
            "gpus": card,
            "unplaced_processes": process,
            "failures": {"error": names.text},
            **dict.fromkeys(("gpus_error", "storage_error", "error"), names.text),
            "login": names.login,
            "error_code": names.keyword,
        },
        "user": names.user,
        "groups": names.group,
    }
