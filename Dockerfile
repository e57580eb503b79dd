# The workers' image for Flink, Spark and Dataflow. docs/runners.md has the commands.
# The Python and Beam versions must be the launcher's.
ARG PYTHON=3.11
ARG BEAM=2.77.0
FROM apache/beam_python${PYTHON}_sdk:${BEAM}
ARG PYTHON

# Only what workers import, with the clients of the stores. Add what your own --filter or --rewrite imports.
COPY constraints.txt /tmp/constraints.txt
RUN pip install --no-cache-dir --constraint /tmp/constraints.txt 'apache-beam[aws,azure,gcp,hadoop]' \
    array_record babel backports.zstd ftfy isal jinja2 markupsafe msgspec numba numpy py3langid pyarrow pyyaml \
    rensa sentencepiece tokenizers tqdm

# The launcher sends our own code with each job, so the two never differ. On Flink and Spark this plugin fetches it.
COPY beam_pipeline/running/worker_plugin.py /usr/local/lib/python${PYTHON}/site-packages/beam_pipeline_plugin.py
