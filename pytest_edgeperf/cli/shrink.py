"""Take the weights and this machine's paths out of a file that only names layers."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.atomic import replacing
from pytest_edgeperf.cli import FINE
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.profile.quantity import Quantity


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", help="one that lies beside a model to name its layers")
    parser.add_argument("output", help="where the small copy goes, which may be the same path")


def run(given: Namespace) -> int:
    source = Path(given.file)
    reduce = _reducer_for(source)
    if Path(given.output).suffix != source.suffix:
        raise UsageError(f"the small copy's name must end in {source.suffix} too")
    whole = Artifact.from_path(source)
    small = reduce(whole)
    with replacing(Path(given.output)) as file:
        file.writelines(small.chunks())
    print(f"{given.output}: {Quantity(small.size, 'B')}, from {Quantity(whole.size, 'B')}")
    return FINE


def _reducer_for(path: Path) -> Callable[[Artifact], Artifact]:
    by_suffix = {}
    for argument in Registry().added_arguments.values():
        if argument.beside and argument.reduce:
            by_suffix[argument.beside] = argument.reduce
    for suffix, reduce in by_suffix.items():
        if suffix in path.suffixes:
            return reduce
    raise UsageError(f"shrink takes a file that ends in {' or '.join(by_suffix)}")
