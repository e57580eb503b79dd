import os
import tempfile

import hypothesis

from beam_pipeline import process

process.collect_less_often()

# No test may let a cloud client look for credentials or metadata, or touch the user's cache.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true", TF_CPP_MIN_LOG_LEVEL="3")
os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
_CACHE = tempfile.TemporaryDirectory(prefix="beam_pipeline-tests-")
os.environ["XDG_CACHE_HOME"] = _CACHE.name

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=150, database=None)
hypothesis.settings.register_profile("long", deadline=None, max_examples=int(os.environ.get("EXAMPLES", 20_000)))
hypothesis.settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
