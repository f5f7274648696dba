"""`s3://`, set up by Beam's `--s3_*` and `--aws_*` options and then by boto3's own sources.

Beam's own S3 layer makes a client for each call, lists without a delimiter and reads to the end
of an object whatever the range, so this speaks to boto3 directly.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

import boto3
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config

from clipshard.storage.filesystem import File
from .store import CONNECTIONS, Diagnosis, bucket_and_key, bucket_and_prefix, is_transient_status

_DELETES_A_REQUEST = 1000
# One request carries at most 5 GB, so large objects are sent and copied in parts.
_TRANSFER = TransferConfig(
    multipart_threshold=512 << 20, multipart_chunksize=32 << 20, max_concurrency=4
)
_CLIENT = Config(
    retries={"total_max_attempts": 1},
    connect_timeout=10,
    read_timeout=60,
    max_pool_connections=CONNECTIONS,
)
_TRANSIENT_CODES = ("RequestTimeout", "SlowDown", "InternalError", "BadDigest", "IncompleteBody")
_TRANSIENT_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.FlexibleChecksumError,
    exceptions.CredentialRetrievalError,
)
_CREDENTIALS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, a profile, or Beam's --s3_* options"


class S3Store:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._client = boto3.session.Session().client("s3", config=_CLIENT, **_settings(options))

    def head(self, path: str) -> File | None:
        if not bucket_and_key(path)[1]:
            return None
        found = self._client.head_object(**_address(path))
        return File(path, found["ContentLength"], found["LastModified"].timestamp())

    def children(self, folder: str, page_size: int) -> Iterator[File]:
        bucket, prefix = bucket_and_prefix(folder)
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=bucket, Prefix=prefix, Delimiter="/", PaginationConfig={"PageSize": page_size}
        )
        for page in pages:
            for item in page.get("Contents", ()):
                if item["Key"] != prefix:  # consoles mark a folder with an object of its name
                    modified = item["LastModified"].timestamp()
                    yield File(f"s3://{bucket}/{item['Key']}", item["Size"], modified)
            for item in page.get("CommonPrefixes", ()):
                if item["Prefix"] != f"{prefix}/":  # a doubled slash: a folder with no name
                    yield File(f"s3://{bucket}/{item['Prefix'][:-1]}", 0, 0.0, is_folder=True)

    def get(self, path: str, offset: int, length: int | None) -> bytes:
        request = _address(path)
        if offset or length:
            request["Range"] = f"bytes={offset}-{offset + length - 1 if length else ''}"
        try:
            content: bytes = self._client.get_object(**request)["Body"].read()
        except exceptions.ClientError as error:
            if _status(error) == 416:  # the range starts past the end
                return b""
            raise
        return content

    def put(self, path: str, content: IO[bytes], size: int) -> None:
        if size < _TRANSFER.multipart_threshold:
            self._client.put_object(Body=content, **_address(path))
        else:
            self._client.upload_fileobj(content, Config=_TRANSFER, **_address(path))

    def move(self, source: str, target: str) -> None:
        self._client.copy(_address(source), Config=_TRANSFER, **_address(target))

    def remove(self, paths: Sequence[str]) -> None:
        addresses = sorted(map(bucket_and_key, paths))
        for bucket, group in itertools.groupby(addresses, lambda address: address[0]):
            objects = [{"Key": key} for _, key in group if key]
            for start in range(0, len(objects), _DELETES_A_REQUEST):
                batch = {"Objects": objects[start : start + _DELETES_A_REQUEST], "Quiet": True}
                answer = self._client.delete_objects(Bucket=bucket, Delete=batch)
                if failures := answer.get("Errors"):
                    raise exceptions.ClientError({"Error": failures[0]}, "DeleteObjects")

    def diagnose(self, error: Exception) -> Diagnosis:
        if isinstance(error, exceptions.NoCredentialsError):
            return Diagnosis("permanent", f"no credentials were found; give {_CREDENTIALS}")
        if not isinstance(error, exceptions.ClientError):
            transient = isinstance(error, _TRANSIENT_ERRORS)
            return Diagnosis(
                "transient" if transient else "permanent", " ".join(str(error).split())
            )
        code, status = error.response["Error"].get("Code"), _status(error)
        if code == "NoSuchBucket":
            return Diagnosis("permanent", "there is no such bucket")
        if code in ("NoSuchKey", "404"):
            return Diagnosis("absent", "there is no such file")
        if status in (401, 403) or code == "AccessDenied":
            return Diagnosis("permanent", f"access is denied ({code}); check {_CREDENTIALS}")
        transient = is_transient_status(status) or code in _TRANSIENT_CODES
        message = error.response["Error"].get("Message")
        return Diagnosis(
            "transient" if transient else "permanent", f"the store said {code}: {message}"
        )


def _settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """boto3's arguments for Beam's options, where `--s3_*` overrides `--aws_*`."""

    def setting(name: str) -> Any:
        return options.get(f"s3_{name}") or options.get(f"aws_{name}")

    def credential(name: str) -> Any:
        if setting(name) and (manager := options.get("aws_credentials_secret_manager")):
            from apache_beam.utils.secret import Secret

            return Secret.from_json(setting(name), manager).get_str()
        return setting(name)

    verify = setting("verify")  # a word, or the path of a certificate bundle
    return {
        "aws_access_key_id": credential("access_key_id"),
        "aws_secret_access_key": credential("secret_access_key"),
        "aws_session_token": credential("session_token"),
        "endpoint_url": setting("endpoint_url"),
        "region_name": setting("region_name"),
        "api_version": setting("api_version"),
        "use_ssl": not setting("disable_ssl"),
        "verify": {"true": True, "false": False}.get(str(verify).lower(), verify),
    }


def _address(path: str) -> dict[str, str]:
    bucket, key = bucket_and_key(path)
    return {"Bucket": bucket, "Key": key}


def _status(error: exceptions.ClientError) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))
