"""How the user's own tools reach a cluster."""

from collections.abc import Mapping

from msgspec import Struct


class Login(Struct, frozen=True, kw_only=True):
    """It holds only on the machine that read the cluster, so it is neither served nor taken from a file or a hub."""

    ssh_host: str | None = None
    """The host on which the scheduler's commands run."""
    ssh_argv: tuple[str, ...] = ()
    """The `ssh` command that logs in there."""
    context: str | None = None
    """The kube context."""
    kubeconfig: str | None = None
    """The file that has the context, if one was named."""
    environment: Mapping[str, str] = {}
    """The variables that lead the scheduler's commands to this cluster."""
