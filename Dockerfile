# A worker image for Dataflow, Flink and Spark, so that workers start without installing anything.
# The Python and Beam versions must be the launcher's. docs/runners.md has the commands.
ARG PYTHON=3.11
ARG BEAM=2.77.0
FROM apache/beam_python${PYTHON}_sdk:${BEAM}

# Only what workers import. The launcher sends our own code with each job, so the two never differ.
COPY constraints.txt /tmp/constraints.txt
RUN pip install --no-cache-dir --constraint /tmp/constraints.txt \
    babel backports.zstd isal jinja2 msgspec numba numpy pyarrow rensa sentencepiece tokenizers tqdm
