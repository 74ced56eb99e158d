"""Grid Engine's part in the tests that every source shares. The files are a real cluster's output."""

import re
from contextlib import contextmanager

from tests.support.programs import TESTS

DATA = TESTS / "data/gridengine"
SAVED = {"gridengine": ("qstat", "data/gridengine", "qhost-F-q.xml", "qstat-f-r.xml", "qconf-sc.txt")}
_NAMES = r"\b(alice|bob|carol|[cg]pu0\d|gpuhosts|allhosts|gpu\.q|short\.q|all\.q|smp|mpi|train|cfd|gpu_per_user)\b"


@contextmanager
def site(folder, pbs_home):
    from tests.support.sites import NAME, SECRET

    (saved := folder / f"{NAME}-site").mkdir()
    for path in DATA.iterdir():
        text = re.sub(_NAMES, rf"{NAME}\1", path.read_text())
        text = re.sub(r"(?m)^(prolog|start_proc_args|  +description) .*", rf"\1 {SECRET}", text)
        (saved / path.name).write_text(text.replace("<binding>NONE", f"<binding>{SECRET}"))
    (saved / "lists").write_text(
        f"name {NAME}s\ntype ACL\nfshare 0\noticket 0\nentries {NAME}bob,@{NAME}\n"
        f"group_name @{NAME}gpuhosts\nhostlist {NAME}gpu01 {NAME}gpu02\n"
        f"name {NAME}project\noticket 0\nfshare 0\nacl {NAME}s\nxacl NONE\n"
    )
    yield saved
