"""The table of output formats."""

from transforms.core.registry import Registry
from transforms.writers.base import OutputFormat

OUTPUT_FORMATS: Registry[type[OutputFormat]] = Registry(
    "output format",
    {
        "tfrecord": "transforms.writers.tfrecord:TFRecord",
        "parquet": "transforms.writers.parquet:Parquet",
        "array_record": "transforms.writers.array_record:ArrayRecord",
        "megatron": "transforms.writers.megatron:Megatron",
        "text": "transforms.writers.text:Text",
    },
)
