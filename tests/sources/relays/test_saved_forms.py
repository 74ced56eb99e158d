"""Every kind of saved file, in every form that people save it, gives what the clean file gives."""

import gzip
import os
import re

import pytest

from clustertop import collect
from tests.support.saved_samples import KINDS, command, outputs

PROMPTS = [
    "$ ",
    "(base) me@login:~/x$ ",
    "[root@head ~]# ",
    "head:~ # ",
    "me@mac ~ % ",
    "me@login:~> ",
    "PS C:\\Users\\me> ",
    "C:\\Users\\me>",
    "bash-5.2$ ",
    "\N{HEAVY ROUND-TIPPED RIGHTWARDS ARROW}  work git:(main) ",
    "\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT} ",
    "\x1b[01;32mme@login\x1b[00m:\x1b[01;34m~\x1b[00m$ ",
]


def crlf(text):
    return text.replace("\n", "\r\n")


def session(prompt):
    return lambda texts, typed: ("".join(f"{prompt}{typed}\n{text}" for text in texts) + prompt).encode()


def appended(encode):
    """As `>>` writes: every output is encoded by itself."""
    return lambda texts, typed: b"".join(map(encode, texts))


FORMS = {
    "crlf": appended(lambda text: crlf(text).encode()),
    "two carriage returns": appended(lambda text: crlf(crlf(text)).encode()),
    "bom": appended(lambda text: text.encode("utf-8-sig")),
    "utf-16": appended(lambda text: crlf(text).encode("utf-16")),
    "utf-16 big-endian": appended(lambda text: f"\ufeff{text}".encode("utf-16-be")),
    "gzip": appended(lambda text: gzip.compress(text.encode())),
    "blank lines": appended(lambda text: f"\n\n{text}\n \n\n".encode()),
    "blanks after each line": appended(lambda text: text.replace("\n", "   \n").encode()),
    "padded to a width": appended(lambda text: "".join(f"{line:200} \r\n" for line in text.split("\n")).encode()),
    "no last line end": lambda texts, typed: "".join(texts).rstrip().encode(),
    "fenced": appended(lambda text: f"```\n{text}```\n".encode()),
    "a warning from stderr": appended(lambda text: f"Warning: this API is deprecated\n{text}".encode()),
    "a bare command": lambda texts, typed: "".join(f"{typed}\n{text}" for text in texts).encode(),
    "a root prompt": lambda texts, typed: "".join(f"# {typed}\n{text}" for text in texts).encode(),
    **{f"prompt {prompt!a}": session(prompt) for prompt in PROMPTS},
}
NAMES = {
    "kubectl json": '"name": "',
    "kubectl yaml": "\n    name: ",
    "torque text": "Job_Name = ",
    "torque xml": "<Job_Name>",
    "openpbs text": "Job_Name = ",
    "openpbs json": '"Job_Name": ?"',
    "scontrol": "JobName=",
    "scontrol -o": "JobName=",
    "slurm json": r'"jobs": ?\[[\s\S]*?"name": ?"',
    "mesos master": r'"tasks": ?\[\s*\{[^{]*?"name": ?"',
    "mesos agent": r'"tasks": ?\[\s*\{[^{]*?"name": ?"',
    "nvidia-smi": "<process_name>",
    "snapshot json": r'"jobs": ?\[\s*\{[^{]*?"name": ?"',
    "snapshot yaml": r"\n    jobs:\n(?:.*\n)+? +name: ",
}


def write(path, content):
    path.write_bytes(content)
    os.utime(path, (1_800_000_000, 1_800_000_000))
    return path


def snapshots(path):
    reports = collect(path)
    assert [report.error for report in reports if report.error] == []
    return [report.snapshot for report in reports]


@pytest.mark.parametrize("kind", KINDS)
def test_every_form_gives_the_same_result(tmp_path, kind):
    texts, path = outputs(kind), tmp_path / "saved"
    clean = snapshots(write(path, "".join(texts).encode()))
    assert all(snapshot.nodes for snapshot in clean)
    assert all(snapshot.totals for snapshot in clean)
    different = []
    for form, save in FORMS.items():
        reports = collect(write(path, save(texts, command(kind))))
        if [report.snapshot for report in reports] != clean:
            different.append((form, reports[0].error))
    assert different == []


@pytest.mark.parametrize("kind", KINDS)
def test_several_documents_in_one_file_are_as_several_files(tmp_path, kind):
    texts = outputs(kind)
    together = snapshots(write(tmp_path / "0", "".join(texts).encode()))
    (folder := tmp_path / "apart").mkdir()
    paths = [write(folder / str(number), text.encode()) for number, text in enumerate(texts)]
    apart = [snapshot for path in paths for snapshot in snapshots(path)] if "snapshot" in kind else snapshots(folder)
    assert together == apart


@pytest.mark.parametrize(
    ("kind", "before"),
    [
        ("snapshot yaml", "    jobs:\n"),
        ("snapshot yaml", "    queues:\n"),
        ("scontrol", "AllocTRES="),
        ("scontrol -o", "CfgTRES="),
        ("torque text", "gpu[1]="),
    ],
)
def test_text_that_was_cut_late_in_a_record_is_not_whole(tmp_path, kind, before):
    first = outputs(kind)[0]
    cut = write(tmp_path / "cut", first[: first.rindex(before)].encode())
    (report,) = collect(cut)
    assert "cut off" in (report.error or str(report.snapshot.warnings))
    assert not (report.snapshot and report.snapshot.has_all_nodes)


@pytest.mark.parametrize("kind", NAMES)
def test_a_name_that_is_not_utf8_changes_no_figure(tmp_path, kind):
    *first, last = outputs(kind) if "kubectl" in kind else ["".join(outputs(kind))]
    at = re.search(NAMES[kind], last).end()

    def named(start):
        content = "".join([*first, last[:at]]).encode() + start + last[at:].encode()
        return snapshots(write(tmp_path / "saved", content))

    assert named(b"caf\xe9") == named("caf\ufffd".encode())
    assert [snapshot.totals for snapshot in named(b"caf\xe9")] == [snapshot.totals for snapshot in named(b"")]
