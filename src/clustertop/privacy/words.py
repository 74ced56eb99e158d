"""The public words, which alone stay when names are hidden. Each scheduler declares more of its own."""

import re
from functools import lru_cache

_GENERAL = """
    a access account accounting accounts acl active admin after all allocated and any are array at available bad before
    begin busy by can cancelled class cloud code command comment completed completing config configuring constraints
    container core cores count cpu cpus create deadline default delete deleted demo denied dependency device devices
    disabled disk down drain drained draining enabled energy equal err error exceeded exclusive execution exit failed
    failure false file finished for free from gpu gpus group groups held hidden hold host hosts idle in inactive
    incomplete infinity internal invalid job jobs killed launch limit limits linux lost maintenance master max mem
    memory message mig min missing mixed name names needs network never no node nodes none normal not note of off on one
    only operator or out owner partition password pending per power priority process queue queued queues quota ready
    reason request requested required reservation reservations reserved resource resources restricted route run running
    scheduled scheduling server share shared shares site start started state status stopped storage suspended system
    task tasks time timeout to too true type unauthorized unavailable unknown unlimited unreachable up usage used user
    users waiting weight with worker
"""
_OURS = """
    above agents allowed allows cards commands destinations dra figure forbidden found framework guarantee hetjob large
    local logic logins merged more namespace nobody offered orphan pool quotas record refused reply rule scoped skipped
    sockets span taint than tls total twice unit unlisted unplaced unreadable vnodes whole without
"""
_COMMON_WORDS = frozenset(" ".join([_GENERAL, _OURS]).split())

_VENDORS = """
    accelerator alpha aliyun amazon amazonaws amd ascend aws beta cambricon com eks gaudi geforce gke google habana hami
    huawei ai inferentia instinct intel io k8s kubernetes kubevirt mellanox neuron neuroncore neurondevice nvidia quadro
    radeon sh tesla trainium volcano xe xilinx biren birentech enflame hygon iluvatar kai kunlunxin metax mthreads tech
    vastaitech
"""
_PRODUCTS = """
    ada ampere arc black blackwell center cpx data dpx edition flex generation graphics grid gtx hbm hopper kepler
    laptop large lite lovelace max maxwell me medium metal nvl nvlink oam pascal pcie podslice pro qpx r rtx series
    server slice spx super sxm ti titan tm tpx turing volta vf workstation xl xlarge xt xtx
    hl navi partition rx
"""
_RESOURCES = """
    a any attachable bandwidth bb billing channel cnt compute consume core cores count counts cpu cpus cput daemon
    dcu default device devices disk domain ebs efa energy eni ephemeral file fpga fs gcu gfx gpu gpucores gpumem gpus
    gputil gpuutil gres hca hugepages ib ic idx infiniband kvm license limits local mem memory mic mics mig mlu
    monitoring mpiprocs mps n ncpus net network ngpus nic no node nodes none np npu null number ompthreads other pages
    percentage physmem pmem pod pods ports priority pvmem rdma real requests resourceclaims revocable s scratch shard
    share shared slots sriov storage tmp tpu tun various vfio vgpu vhost vmem vmlu volumes vpc
    persistentvolumeclaims storageclass free h m rss virtual
    bi dcucores dcumem dcunum drs fraction mr percent scheduler sgpu smlu va vcore vmemory vxpu xpu
"""
_HARDWARE_WORDS = frozenset(" ".join([_VENDORS, _PRODUCTS, _RESOURCES]).split())
# A number with a unit (`80gb`, `1g`, `2Mi`), or a model's number after its series (`a100`, `mi300x`, `Ascend910B4`).
_HARDWARE_NUMBER = re.compile(
    r"[0-9]+(?:[kmgtpe]i?[bw]?|[bcw]|x?large)?"
    r"|(?:[abcghiklmprtvwx]|ascend|avx|gaudi|g[bhtv]|[gr]tx|hbm|inf|inferentia|ipv|mi|mlu|nps|sxm|tpu|trainium|trn)?"
    r"[0-9]{1,4}(?:[a-z][0-9]?|b[0-9]c|dn|ti)?"
)
# Narrower than the words of hardware, because `ada` and `pascal` are people too.
_SERVICES = """
    all amd arm avx avx2 avx512 batch big bigmem compute cpu debug default dev devel express fat general gpu gpus high
    highmem himem ib infiniband intel interactive large long low main medium mem memory mig normal nvidia nvlink nvme
    parallel preempt preemptible regular scavenger serial shared short small ssd standard test workq
"""
_SERVICE_WORDS = frozenset(_SERVICES.split())
_SERVICE_NUMBER = re.compile(r"(?:[abhlptv]|gh|mi)?[0-9]{1,3}(?:[dghsx]|gb)?")

WORD = re.compile(r"[0-9A-Za-z\x80-\U0010ffff]+")
"""One word of a name. Only ASCII's punctuation lies between words."""
_KEYWORD_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LETTERS_AND_MARKS = re.compile(r"[A-Za-z_ ,+/<>*-]*")
_UNIT = re.compile(r"(?<=[0-9]) ?(?:[kmgtpe]i?[bw]?|[nubw])(?![a-z])", re.IGNORECASE)
_NUMBERS = re.compile(r"[0-9\s.,:%/*+_\[\]-]*")
_DOTTED = re.compile(r"[0-9]\.[0-9]+\.[0-9]|::")


@lru_cache(maxsize=4096)
def is_keyword(text: str, scheduler_words: frozenset[str]) -> bool:
    """Whether a text is made of public words alone, as `CrashLoopBackOff`, `job-exclusive` and `R` are."""
    if not _LETTERS_AND_MARKS.fullmatch(text):
        return False
    words = [word.lower() for word in _KEYWORD_PART.findall(text) if len(word) > 1]
    return all(word in _COMMON_WORDS or word in scheduler_words for word in words)


@lru_cache(maxsize=4096)
def is_figure(text: str) -> bool:
    """Whether a text is a figure such as `16gb`, `08:00:00` or `0-3,7`. A network address is none."""
    return bool(_NUMBERS.fullmatch(_UNIT.sub("", text))) and not _DOTTED.search(text)


def is_hardware_word(word: str) -> bool:
    """Whether vendors use the word, as they do `a100` and `80GB`. A word that a site made up is none."""
    return word.lower() in _HARDWARE_WORDS or bool(_HARDWARE_NUMBER.fullmatch(word.lower()))


def is_service_word(word: str) -> bool:
    """Whether sites everywhere name partitions and features so, as with `debug`, `a100` and `24h`."""
    return word.lower() in _SERVICE_WORDS or bool(_SERVICE_NUMBER.fullmatch(word.lower()))
