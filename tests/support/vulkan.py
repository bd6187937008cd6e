"""Mesa's software Vulkan driver: a real GPU back end runs on it, and its times mean nothing."""

from tests.support.tools import unpacked


def software_gpu():
    """The environment of a process that is to use it."""
    folder = unpacked("vulkan")
    # The rest of that folder's libraries must not stand in for the system's.
    if not (loader := folder / "loader" / "libvulkan.so.1").exists():
        loader.parent.mkdir(exist_ok=True)
        loader.symlink_to(folder / "conda/lib/libvulkan.so.1")
    return {
        "VK_ICD_FILENAMES": str(next(folder.glob("conda/share/vulkan/icd.d/lvp_icd.*.json"))),
        "LD_LIBRARY_PATH": str(loader.parent),
        "LP_NUM_THREADS": "1",
        "XDG_RUNTIME_DIR": str(folder),
        "MESA_SHADER_CACHE_DIR": str(folder / "shaders"),
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
    }
