"""Copy a folder to or from the test cluster's bucket with boto3: `copy_s3.py up|down FOLDER PREFIX`."""

import sys
import time
from pathlib import Path

import boto3
from botocore.exceptions import BotoCoreError, ClientError

URL, REGION, KEY, SECRET = "http://127.0.0.1:8333", "us-east-1", "test", "test-secret"


def wait_for_bucket(bucket):
    for _ in range(240):
        try:
            if not bucket.creation_date:
                bucket.create()
            bucket.put_object(Key="ready", Body=b"x" * 100_000)
            return
        except (BotoCoreError, ClientError):
            time.sleep(0.5)
    sys.exit("SeaweedFS did not start.")


def main(direction, folder, prefix):
    store = boto3.resource("s3", REGION, endpoint_url=URL, aws_access_key_id=KEY, aws_secret_access_key=SECRET)
    bucket = store.Bucket("data")
    if direction == "up":
        wait_for_bucket(bucket)
        for path in filter(Path.is_file, Path(folder).rglob("*")):
            bucket.upload_file(path, f"{prefix}/{path.relative_to(folder)}")
        return
    for entry in bucket.objects.filter(Prefix=f"{prefix}/"):
        if not entry.key.endswith("/"):
            path = Path(folder, entry.key.removeprefix(f"{prefix}/"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(entry.get()["Body"].read())


if __name__ == "__main__":
    main(*sys.argv[1:])
