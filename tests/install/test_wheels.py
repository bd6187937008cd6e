import shutil
import zipfile

import pytest

from pytest_edgeperf.contract.plans import Packages
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.install.platforms import Platform
from pytest_edgeperf.install.runtimes import installable
from pytest_edgeperf.install.wheels import NoWheels, unpack

MAC = Platform("3.12", "aarch64", "macOS 14.5")
NANO, XAVIER = (Platform("3.8", "aarch64", f"glibc 2.{minor}") for minor in (27, 31))
ORIN = Platform("3.10", "aarch64", "glibc 2.35")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("platform", "runtime", "version"),
    [
        (MAC, "executorch", "1.6.0"),
        (MAC, "onnxruntime", "1.32.0"),
        (MAC, "litert", "2.4.1"),
        (NANO, "onnxruntime", "1.19.2"),
        (XAVIER, "onnxruntime", "1.19.2"),
        (XAVIER, "litert", None),
        (XAVIER, "tflite", "2.13.0"),
        (ORIN, "onnxruntime", "1.23.2"),
    ],
    ids=str,
)
def test_macs_and_jetsons_get_a_version_that_they_can_take(platform, runtime, version, tmp_path):
    runtime = Registry().runtimes[runtime]
    assert installable(runtime, platform) == version
    if version:
        unpack(runtime.packages(version), platform, tmp_path)
        tags = next(tmp_path.glob("numpy-*/WHEEL")).read_text()
        assert ("macosx" if platform is MAC else "aarch64") in tags


def publish(index, name, version, tag="any", needs=()):
    (folder := index / name).mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-{tag}.whl", "w") as wheel:
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        wheel.writestr(
            f"{info}/METADATA", "\n".join(lines + [f"Requires-Dist: {n}" for n in needs])
        )
        wheel.writestr(
            f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-{tag}"
        )
        wheel.writestr(f"{info}/RECORD", "")
    links = (f'<a href="{path.name}">{path.name}</a>' for path in folder.glob("*.whl"))
    (folder / "index.html").write_text("".join(links))


@pytest.mark.parametrize("told_by", ["variable", "file"])
def test_pips_own_index_is_used_and_no_wheel_needs_a_newer_glibc(tmp_path, monkeypatch, told_by):
    index, site = tmp_path / "index", tmp_path / "site"
    publish(index, "labrt", "1.0", "manylinux_2_27_aarch64", ["labmath"])
    publish(index, "labmath", "1.0", "manylinux2014_aarch64")
    publish(index, "labmath", "2.0", "manylinux_2_28_aarch64")
    for name in "UV_INDEX_URL", "UV_DEFAULT_INDEX", "PIP_INDEX_URL":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    if told_by == "variable":
        monkeypatch.setenv("PIP_INDEX_URL", index.as_uri())
    else:
        (tmp_path / "pip.conf").write_text(f"\ufeff[global]\r\nindex_url = {index.as_uri()}\r\n")
    for platform, wanted in (XAVIER, "2.0"), (NANO, "1.0"):
        unpack(Packages(["labrt==1.0"]), platform, site)
        assert [path.stem for path in site.glob("labmath*")] == [f"labmath-{wanted}"]
        shutil.rmtree(site)
    with pytest.raises(NoWheels, match="labrt"):
        unpack(Packages(["labrt==1.0"]), Platform("3.8", "aarch64", "glibc 2.23"), site)
