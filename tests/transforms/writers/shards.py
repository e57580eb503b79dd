"""Writing a shard without a pipeline."""

from pathlib import Path

from transforms.writers.base import ShardFile
from transforms.writers.staging import StagedShard


def written(output_format, schema, chunks, folder):
    """Write the chunks as one shard named folder/part, and describe it as a manifest would."""
    sink = StagedShard(str(folder), stem="part", extension=output_format.extension_for(schema))
    writer = output_format.open_writer(sink, schema)
    for chunk in chunks:
        writer.write(chunk)
    writer.close()
    files = sink.finish()
    paths = [str(Path(file.staged).replace(folder / file.path)) for file in files]
    records = sum(len(next(iter(chunk.values()), ())) for chunk in chunks)
    return ShardFile(paths[0], records, files[0].size, tuple(paths[1:]))
