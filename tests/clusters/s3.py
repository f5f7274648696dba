"""A bucket on SeaweedFS, reached through a proxy that counts requests and can spoil them."""

import contextlib
import http.client
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from .servers import ROOT, QuietHandler, free_ports, run_script, running, wait_for

KEY_ID = "CLIPSHARDTESTKEYID"
SECRET = "clipshard-test-secret-key"


@dataclass
class Request:
    """`verb` is the HTTP method, or LIST. `sent` counts the bytes of the answer."""

    verb: str
    key: str
    sent: int = 0


class Proxy(QuietHandler):
    """`server.spoil(request)` may give a status to answer with, "hang up" or "cut short"."""

    def forward(self):
        address = urlsplit(self.path)
        query = parse_qs(address.query)
        request = Request(self.command, unquote(address.path[1:]).partition("/")[2])
        if "list-type" in query:
            request = Request("LIST", query.get("prefix", [""])[0])
        self.server.requests.append(request)
        body, fault = self.read_body(), self.server.spoil(request)
        if isinstance(fault, int):
            self.answer(fault)
            return
        status, headers, content = self.ask_upstream(body)
        request.sent = len(content)
        self.close_connection = fault is not None
        if fault != "hang up":
            self.answer(status, content[: len(content) // 2] if fault else content, headers)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward  # noqa: N815

    def ask_upstream(self, body):
        # The Host header goes on unchanged, since the signature covers it.
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port, timeout=60)
        with contextlib.closing(upstream):
            upstream.request(self.command, self.path, body, headers)
            answer = upstream.getresponse()
            kept = [pair for pair in answer.getheaders() if pair[0] != "Transfer-Encoding"]
            return answer.status, kept, answer.read()


class Bucket:
    """`client` goes round the proxy, so what a test does itself is not counted."""

    def __init__(self, name, port, proxy):
        self.name, self.url, self.proxy = name, f"s3://{name}", proxy
        proxy.upstream_port, proxy.requests, proxy.spoil = port, [], lambda request: None
        self.client = make_client(port)
        self.client.create_bucket(Bucket=name)
        self.options = {
            "s3_endpoint_url": f"http://127.0.0.1:{proxy.server_port}",
            "s3_region_name": "us-east-1",
            "s3_access_key_id": KEY_ID,
            "s3_secret_access_key": SECRET,
        }
        self.flags = [f"--{option}={value}" for option, value in self.options.items()]

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)
        return f"{self.url}/{key}"

    def upload(self, folder, prefix):
        for file in folder.rglob("*.*"):
            self.put(f"{prefix}/{file.relative_to(folder).as_posix()}", file.read_bytes())
        return f"{self.url}/{prefix}"

    def contents(self, prefix):
        """The objects under a folder, by their paths in it."""
        listing = self.client.list_objects_v2(Bucket=self.name, Prefix=f"{prefix}/")
        keys = [item["Key"] for item in listing.get("Contents", ())]
        return {key.removeprefix(f"{prefix}/"): self.get(key) for key in keys}

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def requests(self, verb, prefix=""):
        return [r for r in self.proxy.requests if r.verb == verb and r.key.startswith(prefix)]


def make_client(port):
    return boto3.session.Session(KEY_ID, SECRET, region_name="us-east-1").client(
        "s3",
        endpoint_url=f"http://127.0.0.1:{port}",
        config=Config(retries={"total_max_attempts": 1}),
    )


@contextlib.contextmanager
def seaweedfs(folder):
    """Yields the server's process and its port, once it can store an object."""
    run_script("seaweedfs.sh", "setup")
    port, log = free_ports(8)[0], folder / "seaweedfs.log"
    keys = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
    with running([ROOT / "scripts/seaweedfs.sh", "serve", folder, port], log, keys) as process:
        client = make_client(port)

        def stores():
            assert process.poll() is None, log.read_text()
            with contextlib.suppress(BotoCoreError, ClientError):
                client.create_bucket(Bucket="ready")
            with contextlib.suppress(BotoCoreError, ClientError):
                return client.put_object(Bucket="ready", Key="ready", Body=b"ready")

        wait_for("SeaweedFS", stores)
        yield process, port
