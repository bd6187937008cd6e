"""Install packages from conda-forge into a folder. Needs py-rattler, which common.sh provides."""

import argparse
import asyncio
import os
from pathlib import Path

from rattler import (
    BuildString,
    Gateway,
    GenericVirtualPackage,
    PackageName,
    Subdir,
    Version,
    VirtualPackage,
    install,
    solve,
)


def describe_machine(platform):
    """Return what packages may assume of the machine: of this one, unless they are for Windows."""
    if platform.is_windows:
        return [GenericVirtualPackage(PackageName("__win"), Version("10"), BuildString("0"))]
    return VirtualPackage.detect()


async def install_packages(folder, packages, platform, cache):
    records = await solve(
        ["conda-forge"],
        packages,
        gateway=Gateway(cache_dir=cache / "index"),
        platforms=[platform, Subdir("noarch")],
        virtual_packages=describe_machine(platform),
    )
    await install(
        records,
        folder,
        cache_dir=cache / "packages",
        platform=platform,
        execute_link_scripts=False,
        show_progress=False,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("packages", nargs="+")
    parser.add_argument("--platform", type=Subdir, default=Subdir.current())
    parser.add_argument("--cache", type=Path, required=True)
    args = parser.parse_args()
    asyncio.run(install_packages(args.folder, args.packages, args.platform, args.cache))
    # Every file is in place. The Rust thread that said so may still be inside Python, and on a busy
    # machine it crashes an interpreter that shuts down meanwhile (PyO3/pyo3-async-runtimes#40).
    os._exit(0)


if __name__ == "__main__":
    main()
