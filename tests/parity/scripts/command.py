"""Runs our command with the request's `flags`, for functions that need this environment's packages."""

import json
import subprocess
import sys

if __name__ == "__main__":
    flags = json.load(sys.stdin)["flags"]
    subprocess.run([sys.executable, "-m", "beam_pipeline.main", *flags], check=True)
    print("null")
