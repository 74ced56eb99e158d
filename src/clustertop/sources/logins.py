"""How the user's own tools reach a cluster that was read from an address."""

from clustertop.model.login import Login
from clustertop.sources.address import Address
from clustertop.sources.base import Records
from clustertop.sources.schedulers import scheduler_for


def login_for(address: Address, records: Records) -> Login | None:
    """Saved output has none, whichever scheduler it is of."""
    scheduler = scheduler_for(address.scheme)
    if scheduler is None:
        return None
    if address.transport == "ssh":
        return _over_ssh(address)
    return scheduler.login(address, records) if scheduler.login else None


def _over_ssh(address: Address) -> Login | None:
    from clustertop.sources.address.ssh_options import SshOptions, ssh_targets

    config_file = address.options.get("ssh_config_file")
    target, *others = ssh_targets(address, SshOptions(ssh_config_file=str(config_file) if config_file else None))
    return None if others else Login(ssh_host=target.host, ssh_argv=("ssh", *target.flags, target.host))
