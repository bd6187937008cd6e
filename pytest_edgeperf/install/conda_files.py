"""Takes files out of conda packages. It is a program of its own, as only it needs py-rattler.

Its stdin holds a `Job` as JSON. The channel is there and not on the command line, as a mirror's
address may hold a password.
"""

import asyncio
import hashlib
import json
import os
import sys
import urllib.request
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypedDict

from rattler import Channel, Client
from rattler.package_streaming import PackageArchive, download_to_path

_STALL_SECONDS = 600


class Package(TypedDict):
    """The fields of a CondaPackage."""

    path: str
    sha256: str
    files: dict[str, str | None]


class Job(TypedDict):
    #: A name or a URL.
    channel: str
    packages: list[Package]
    left_out: list[str]
    #: The folders for the packages, and for the files that are taken out of them.
    downloads: str
    target: str


async def download(package: Package, job: Job) -> Path:
    url = Channel(job["channel"]).base_url + package["path"]
    file = Path(job["downloads"], Path(package["path"]).name)
    if url.startswith("file:"):
        urllib.request.urlretrieve(url, file)
    else:
        await download_to_path(Client.default_client(timeout=_STALL_SECONDS), url, file)
    if hashlib.sha256(file.read_bytes()).hexdigest() != package["sha256"]:
        raise ValueError(f"{file.name} does not have the SHA-256 that is pinned for it")
    return file


async def take_files(package: Package, job: Job) -> None:
    archive = await PackageArchive.from_path(await download(package, job))
    async for entry in archive.stream():
        if not entry.is_file or any(fnmatchcase(entry.name, glob) for glob in job["left_out"]):
            continue
        for glob, new_name in package["files"].items():
            if fnmatchcase(entry.name, glob):
                file = Path(job["target"], new_name or entry.name)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(await entry.read())
                break


async def main(job: Job) -> None:
    await asyncio.gather(*(take_files(package, job) for package in job["packages"]))


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(main(json.load(sys.stdin)))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        status = 1
    # rattler's threads cannot be stopped, and can crash a Python that shuts down in the usual way.
    os._exit(status)
