"""Machine code on disk is used without the compiler, and only for the source that it was made from."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import transforms
from transforms.kernels.jit import helper

PROBE = """
import sys
import numpy as np
from transforms.kernels.lines import find_lines

stops = np.zeros(1, np.int64)
find_lines(np.frombuffer(bytearray(b"a\\tb\\n"), np.uint8), 0, stops.copy(), stops)
print(stops[0], "compiled" if "numba.np.linalg" in sys.modules else "loaded")
"""


def test_a_change_to_a_helper_in_another_file_reaches_the_kernel(tmp_path):
    shutil.copytree(
        Path(transforms.__file__).parent, tmp_path / "transforms", ignore=shutil.ignore_patterns("__pycache__")
    )

    def probe():
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-c", PROBE], cwd=tmp_path, env=environment, text=True).split()

    assert probe() == ["3", "compiled"]
    assert probe() == ["3", "loaded"]
    helper = tmp_path / "transforms" / "kernels" / "windows.py"
    helper.write_text(helper.read_text().replace("low <= data[at + step]", "low - 1 <= data[at + step]"))
    assert probe() == ["1", "compiled"]


def test_a_helper_is_compiled_without_reference_counts():
    @helper
    def allocate():
        return np.zeros(3)[0]

    with pytest.raises(Exception, match="NRT"):
        numba.njit(lambda: allocate())()


def test_the_processors_features_follow_what_numba_is_told():
    code = "from transforms.compat.numba import cpu_has; print(cpu_has('sse4.2'), cpu_has('sse4'))"
    for features, expected in (("+sse4.2,-avx", "True False"), ("-sse4.2", "False False")):
        environment = os.environ | {"NUMBA_CPU_FEATURES": features}
        assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == expected
