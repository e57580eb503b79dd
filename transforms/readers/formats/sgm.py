"""The test sets of WMT up to 2020, in SGML."""

from transforms.readers.base import Fit, Probe
from transforms.readers.segments import SegmentFiles
from transforms.readers.xml_units import root_element


class WmtSgm(SegmentFiles):
    title = "WMT SGML"
    endings = ("sgm", "sgml")

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        if root_element(probe.text) in ("srcset", "refset", "tstset"):
            return Fit.CERTAIN
        return super().fit(probe) if "<seg" in probe.text.lower() else Fit.NO
