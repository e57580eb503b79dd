"""The development and test sets of IWSLT, in the XML of NIST's mteval."""

from transforms.readers.base import Fit, Probe
from transforms.readers.segments import SegmentFiles
from transforms.readers.xml_units import root_element


class IwsltXml(SegmentFiles):
    title = "IWSLT XML"
    endings = ("xml",)

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        return Fit.CERTAIN if root_element(probe.text) == "mteval" else Fit.NO
