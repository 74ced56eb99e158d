"""Advice about flags, as the live view words it."""

import pytest

from clustertop.answers.questions import FIT
from clustertop.tui.advice import with_fields, with_filters


@pytest.mark.parametrize(
    ("advice", "in_a_form"),
    [
        ("(give --mem, or save `sbatch --mem 1G` too)", "(give the field mem, or save `sbatch --mem 1G` too)"),
        ("as in --gpu a100:4 --gpu-mem 80G.", "as in gpu [a100:4] gpu-mem [80G]."),
        ("with --as USER --as-group GROUP", "with as [USER] as-group [GROUP]"),
        ("Slurm refuses --mem-per-gpu 2G", "Slurm refuses --mem-per-gpu 2G"),
    ],
)
def test_a_form_names_only_its_own_fields(advice, in_a_form):
    assert with_fields(advice, FIT.parameters) == in_a_form


def test_a_table_names_its_filters():
    assert with_filters("give --as USER, or add --mine", FIT.parameters) == "give :as=USER, or add m"
