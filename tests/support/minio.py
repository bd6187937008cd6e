"""A real S3-compatible server on loopback."""

import contextlib
import json
import secrets
import urllib.request

import botocore.session

from tests.support.server import Server, free_port
from tests.support.tools import tool


class Minio(Server):
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        user, self.password = "tests", secrets.token_hex(12)
        self.command = [tool("minio"), "server", "--quiet", "--address", f"127.0.0.1:{self.port}"]
        self.command += ["--certs-dir", "certs", "data"]
        self.env = {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": self.password}
        self.env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        #: What a client needs in its environment.
        self.credentials = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": user,
            "AWS_SECRET_ACCESS_KEY": self.password,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        (folder / "data" / "perf").mkdir(parents=True)
        self.start()

    def let_anyone_read(self):
        client = botocore.session.Session().create_client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id=self.credentials["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.password,
            region_name="us-east-1",
        )
        rule = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"]}
        rule["Resource"] = ["arn:aws:s3:::perf", "arn:aws:s3:::perf/*"]
        policy = {"Version": "2012-10-17", "Statement": [rule]}
        client.put_bucket_policy(Bucket="perf", Policy=json.dumps(policy))

    def ready(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError):
            return opener.open(f"{self.endpoint}/minio/health/cluster", timeout=30).status == 200
        return False
