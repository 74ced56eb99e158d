"""The formats that are written in pieces, as whole texts."""

from clustertop.render import data


def as_yaml(value):
    return "".join(data.as_document(value, "yaml"))


def as_csv(row_type, rows):
    return "".join(data.as_csv(row_type, rows))
