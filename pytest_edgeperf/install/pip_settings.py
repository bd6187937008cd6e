"""Passes pip's settings on to uv, which reads none of them by itself."""

import configparser
import os
import re
import sys
from pathlib import Path

# Each of pip's settings, and the variable that tells uv the same.
_UV_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
}
# Each of these is one path, which may hold spaces. The other settings are lists.
_SINGLE_PATHS = ("cert", "client-cert")
# Such as "https://pypi.example/simple" or "pypi.example:8080".
_URL_OR_HOST = re.compile(r"\w+://|[\w.:-]+$")
_MACOS_FOLDER = "Library/Application Support"


class UnreadableSettings(Exception):
    """One of pip's configuration files is malformed."""


def uv_variables() -> dict[str, str]:
    """Return the environment variables that make uv look where pip would.

    They are variables and not flags, so that passwords stay off command lines.
    """
    file_settings = _read_files()
    variables = {}
    for setting, variable in _UV_VARIABLES.items():
        pip_variable = "PIP_" + setting.upper().replace("-", "_")
        value = os.getenv(pip_variable) or file_settings.get(setting)
        if not value:
            continue
        locations = _usable_locations(setting, value)
        if locations:
            separator = "," if setting == "find-links" else " "
            variables[variable] = separator.join(locations)
    if "UV_EXTRA_INDEX_URL" in variables:
        # Like pip, look in every index.
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    return variables


def _usable_locations(setting: str, value: str) -> list[str]:
    """Return the URLs, hosts and existing paths in a setting's value."""
    locations = [value] if setting in _SINGLE_PATHS else value.split()
    usable = []
    for location in locations:
        # pip passes over a folder that is not there, and uv stops at it.
        if _URL_OR_HOST.match(location) or os.path.exists(location):
            usable.append(location)
    return usable


def _read_files() -> dict[str, str]:
    """Return the settings that pip's configuration files give to `pip install`."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read(_configuration_files(), "utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        raise UnreadableSettings(
            f"pip's configuration cannot be read ({type(error).__name__})"
        ) from None
    settings = {}
    for section in ("global", "install"):
        if parser.has_section(section):
            for key, value in parser.items(section):
                settings[key.replace("_", "-")] = value
    return settings


def _configuration_files() -> list[Path]:
    """Return the files that pip reads, on any system. A later one overrides an earlier one."""
    named_file = os.getenv("PIP_CONFIG_FILE")
    if named_file == os.devnull:
        return []
    file_name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    folders = [*_system_folders(), *_user_folders(), Path(sys.prefix)]
    files = [folder / file_name for folder in folders]
    if named_file:
        files.append(Path(named_file))
    return files


def _system_folders() -> list[Path]:
    parents = os.getenv("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep)
    parents.append(f"/{_MACOS_FOLDER}")
    parents.append(os.getenv("PROGRAMDATA", ""))
    folders = [Path(parent, "pip") for parent in parents if parent]
    return [*folders, Path("/etc")]


def _user_folders() -> list[Path]:
    home = Path.home()
    config_home = os.getenv("XDG_CONFIG_HOME") or home / ".config"
    folders = [home / ".pip", home / "pip", home / _MACOS_FOLDER / "pip", Path(config_home, "pip")]
    app_data = os.getenv("APPDATA")
    if app_data:
        folders.append(Path(app_data, "pip"))
    return folders
