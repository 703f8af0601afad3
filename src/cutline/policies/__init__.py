"""The policies that choose which item is measured next. Each can also be given by name."""

from cutline.policies.apt import APT
from cutline.policies.augucb import AugUCB
from cutline.policies.auto import Auto
from cutline.policies.evt import EVT
from cutline.policies.fwt import FWT
from cutline.policies.hdoc import HDoC
from cutline.policies.kl_lsa import KLLSA
from cutline.policies.lsa import LSA
from cutline.policies.optkg import OptKG
from cutline.policies.thompson import Thompson
from cutline.policies.ucbe import UCBE
from cutline.policies.uniform import Uniform

__all__ = [
    "APT",
    "EVT",
    "FWT",
    "KLLSA",
    "LSA",
    "UCBE",
    "AugUCB",
    "Auto",
    "HDoC",
    "OptKG",
    "Thompson",
    "Uniform",
]
