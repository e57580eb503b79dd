"""An Airflow 3 DAG that adds each night's files to a dataset, and then checks it.

Install beam-pipeline beside Airflow, put this file into the folder of DAGs, and try it with

    airflow dags test nightly_corpus --conf '{"raw": "/data/raw", "output": "/data/en-cs"}'
"""

from datetime import datetime, timedelta

from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

import beam_pipeline


def no_placeholder(source, target):
    return "lorem ipsum" not in f"{source} {target}".lower()


@task(retries=2, retry_delay=timedelta(minutes=10))
def build(params):
    """Build or append. A `JobError` passes through, so that Airflow tries again."""
    try:
        result = beam_pipeline.build(
            source=f"{params['raw']}/*.en",
            target=f"{params['raw']}/*.cs",
            output=params["output"],
            append=True,
            dedup="exact",
            filter=no_placeholder,
            max_dropped=0.2,
            no_serving_graph=True,
        )
    except beam_pipeline.InputError as error:
        raise AirflowFailException(str(error)) from error  # A retry would not help.
    except beam_pipeline.BusyError as error:
        raise AirflowSkipException(str(error)) from error  # Last night's run is still at work.
    return result.as_dict()


@task
def verify(built):
    if built["status"] == "up_to_date":
        raise AirflowSkipException("No new files have arrived.")
    return beam_pipeline.verify(built["output"]).as_dict()


@dag(schedule="0 3 * * *", start_date=datetime(2026, 1, 1), params={"raw": "/data/raw", "output": "/data/en-cs"})
def nightly_corpus():
    verify(build())


nightly_corpus()
