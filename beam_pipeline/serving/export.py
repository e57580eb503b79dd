"""The process that traces the serving graph: `python -m beam_pipeline.serving.export FOLDER`."""

import os
import pickle
import shutil
import sys
import tempfile
import threading
from pathlib import Path

from beam_pipeline import process
from transforms.compat.optional_imports import hide_connectors


def _end_with_the_launcher(folder: Path) -> None:
    """Delete the work folder and end this process as soon as the launcher is gone."""
    os.read(0, 1)  # This returns when the launcher's end of the pipe closes, even after SIGKILL.
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def main(folder: Path) -> None:
    """Trace the graph that the file `request` in the folder describes, and save it there as `graph`."""
    threading.Thread(target=_end_with_the_launcher, args=(folder,), daemon=True).start()
    tempfile.tempdir = str(folder)  # This process skips the clean-up at exit, so the launcher deletes its files.
    process.collect_less_often()
    hide_connectors(also_bigquery=False)
    import tensorflow as tf
    from tensorflow_transform import impl_helper

    from beam_pipeline.serving.features import input_names, preprocessing_fn

    preprocessing = pickle.loads((folder / "request").read_bytes())
    names = input_names(preprocessing)
    # The function has no analyzers, so tf.Transform can export it without a pipeline.
    impl_helper.analyze_in_place(
        preprocessing_fn(preprocessing),
        force_tf_compat_v1=False,
        feature_specs={name: tf.io.FixedLenFeature([], tf.string) for name in names},
        type_specs={name: tf.TensorSpec([None], tf.string) for name in names},
        transform_output_path=str(folder / "graph"),
    )
    os._exit(0)  # TensorFlow takes seconds to unload.


if __name__ == "__main__":
    main(Path(sys.argv[1]))
