"""Give, for each case's options, the batches that MaxText's trainer gets from its input pipeline."""

import json
import os
import sys

# These keep JAX and MaxText from looking for accelerators and for Google Cloud.
os.environ.update(JAX_PLATFORMS="cpu", DECOUPLE_GCLOUD="TRUE", NO_GCE_CHECK="true")

import jax
import numpy as np
from maxtext.configs import pyconfig
from maxtext.input_pipeline.input_pipeline_interface import create_data_iterator

BASE = os.path.join(os.path.dirname(pyconfig.__file__), "base.yml")
ON_THIS_MACHINE = ["hardware=cpu", "skip_jax_distributed_system=true", "enable_checkpointing=false", "run_name=test"]


def batches(options):
    config = pyconfig.initialize(["", BASE, *ON_THIS_MACHINE, "grain_worker_count=0", *options])
    mesh = jax.sharding.Mesh(np.reshape(jax.devices(), [1] * len(config.mesh_axes)), config.mesh_axes)
    train, _ = create_data_iterator(config, mesh)
    return [{name: np.asarray(values).tolist() for name, values in batch.items()} for batch in train]


print(json.dumps({name: batches(options) for name, options in json.load(sys.stdin).items()}))
