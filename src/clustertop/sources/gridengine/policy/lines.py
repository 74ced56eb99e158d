"""The options that send a job to the place that was found."""

from clustertop.model.keys import is_accelerator, model_of
from clustertop.policy import Placement, Submit
from clustertop.sources.gridengine.settings import MODEL_NAMES
from clustertop.sources.gridengine.values import pairs

_LONG_NAMES = {"-P": "project", "-q": "queue", "-pe": "pe", "-t": "array", "-tc": "array_throttle"}


def qsub(placement: Placement) -> Submit:
    """qsub has no long options, so `options` has each resource under its own name, and words for the others."""
    flags = _flags(placement)
    words = [word for flag, value in flags.items() for word in (flag, *value.split(" ", flag == "-pe"))]
    options = {_LONG_NAMES[flag]: value for flag, value in flags.items() if flag != "-l"}
    return Submit(argv=("qsub", *words), options=pairs(flags.get("-l")) | options)


def _flags(placement: Placement) -> dict[str, str]:
    choices, assignments = placement.candidate.choices, placement.assignments
    options = {"-P": choices.get("-P"), "-q": None, "-pe": choices.get("-pe"), "-l": choices.get("-l")}
    needs_hosts = (
        "needs_hosts" in choices or placement.must_name_nodes or bool(placement.request.all_parts()[0].constraints)
    )
    # Devices under another consumable's name are never given in place of these, so only a model needs naming.
    wants_model = any(is_accelerator(key) and model_of(key) for key in placement.request.resources)
    if placement.must_name_model and (wants_model or placement.request.gpu_memory):
        nodes = [taken.node for taken in assignments if any(map(is_accelerator, taken.resources))]
        models = {(name, node.labels.get(name)) for node in nodes for name in MODEL_NAMES if name in nodes[0].labels}
        if len(models) == 1 and len(nodes) == len(assignments):
            options["-l"] = "{},{}={}".format(options["-l"], *models.pop())
        else:
            needs_hosts = True
    queues = placement.queue.name.split(",") if placement.queue else []
    if needs_hosts or "@" in choices.get("patterns", ""):
        nodes = [taken.node for taken in assignments]
        queues = [f"{queue}@{node.name}" for node in nodes for queue in queues if queue in node.queues]
    options["-q"] = ",".join(dict.fromkeys(queues))
    if array := placement.request.array:
        options["-t"] = "{}-{}:{}".format(*array.ranges[0]).removesuffix(":1")
        options["-tc"] = str(array.throttle or "")
    return {flag: value for flag, value in options.items() if value}
