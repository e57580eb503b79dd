"""Run seqio's feature converters on each case's examples."""

import json
import os
import sys

os.environ.update(JAX_PLATFORMS="cpu", NO_GCE_CHECK="true")

import seqio
import tensorflow as tf


def converted(case):
    """Convert each group of examples by itself, since the two libraries choose differently what to pack together."""
    converter = getattr(seqio, case["converter"])(pack=case["pack"], bos_id=case["bos_id"])
    records = []
    for group in case["groups"]:
        columns = {name: tf.ragged.constant([example[name] for example in group], tf.int32) for name in group[0]}
        examples = tf.data.Dataset.from_tensor_slices(columns).map(lambda example: example)  # It makes them dense.
        records += converter(examples, dict.fromkeys(columns, case["length"])).as_numpy_iterator()
    return {name: [record[name].tolist() for record in records] for name in records[0]}


print(json.dumps(list(map(converted, json.load(sys.stdin)))))
