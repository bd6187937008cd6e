import os
import shutil
import subprocess
import tempfile

import paramiko
import pytest

from pytest_edgeperf import BoardError
from tests.support.server import eventually, free_port, need_root
from tests.support.sshd import Sshd, make_key, public
from tests.support.tools import tool


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps the developer's own keys, agent and configuration out."""
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh" / "config").write_text("")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    return tmp_path / ".ssh"


def works(board):
    return board.run(["echo", "hello"]).stdout == "hello\n"


@pytest.fixture
def knowing(make_board, sshd, tmp_path):
    def make(text):
        (tmp_path / "known").write_text(text)
        return make_board(**sshd.settings() | {"known_hosts": tmp_path / "known"})

    return make


def test_an_unknown_changed_or_revoked_host_key_is_refused(knowing, sshd, tmp_path):
    name = f"[127.0.0.1]:{sshd.port}"
    real = public(sshd.host_keys[0])
    for text, why in [
        ("", "is not in .*known.*SHA256:"),
        (f"127.0.0.1 {real}", "is not in"),
        (f"*,!{name} {real}", "is not in"),
        (f"{name} {public(make_key(tmp_path / 'other'))}", "has changed"),
        (f"{name} {real}@revoked * {real}", "revoked"),
    ]:
        with pytest.raises(BoardError, match=why):
            works(knowing(text))


def test_known_hosts_is_read_as_openssh_writes_it(knowing, sshd, tmp_path):
    real, second = map(public, sshd.host_keys)
    assert works(knowing(f"# lab\n@cert-authority *.lab {second}junk\n[127.0.0.?]:* {real}"))
    board = knowing(f"[127.0.0.1]:{sshd.port} {second}")
    subprocess.run(
        [tool("ssh-keygen"), "-qHf", tmp_path / "known"], check=True, capture_output=True
    )
    assert (tmp_path / "known").read_text().startswith("|1|")
    assert works(board)


@pytest.mark.parametrize("has_ssh", [True, False])
def test_the_users_ssh_config_applies(make_board, sshd, home, monkeypatch, has_ssh):
    (home / "config").write_text(
        f"Host LabPi\n HostName 127.0.0.1\n Port {sshd.port}\n User {sshd.user}\n"
        f" IdentityFile {sshd.identity}\n UserKnownHostsFile {sshd.known_hosts}\n"
    )
    if not has_ssh:
        monkeypatch.setenv("PATH", "")
    assert works(make_board(url="ssh://LabPi"))


def test_default_keys_and_known_hosts_are_found(make_board, sshd, home):
    shutil.copy(sshd.identity, home / "id_ed25519")
    shutil.copy(sshd.known_hosts, home / "known_hosts")
    assert works(make_board(url=sshd.url))


def test_a_key_in_the_agent_logs_in(make_board, sshd, monkeypatch):
    with tempfile.TemporaryDirectory() as short:
        socket = f"{short}/agent"
        agent = subprocess.Popen([tool("ssh-agent"), "-D", "-a", socket], stdout=subprocess.DEVNULL)
        try:
            eventually(lambda: os.path.exists(socket), "the agent listens")
            monkeypatch.setenv("SSH_AUTH_SOCK", socket)
            subprocess.run([tool("ssh-add"), "-q", sshd.identity], check=True)
            assert works(make_board(url=sshd.url, known_hosts=sshd.known_hosts))
        finally:
            agent.terminate()
            agent.wait()


@pytest.mark.parametrize(
    ("passphrase", "why"), [("", "tried: .*key"), ("hunter22", "needs a passphrase")]
)
def test_a_refused_login_says_what_was_tried(make_board, sshd, tmp_path, passphrase, why):
    identity = make_key(tmp_path / "key", passphrase=passphrase)
    with pytest.raises(BoardError, match=f"refused the login.*{why}"):
        works(make_board(**sshd.settings() | {"identity": identity}))


def test_an_unreachable_board_is_named(make_board):
    with pytest.raises(
        BoardError, match=r"cannot reach unit at pi@127\.0\.0\.1:\d+: Connection refused"
    ):
        works(make_board(url=f"ssh://pi@127.0.0.1:{free_port()}"))


def test_what_a_login_script_prints_stays_out_of_results(make_board, tmp_path):
    greeting = 'echo Welcome; printf motd >&2; eval "$SSH_ORIGINAL_COMMAND"'
    (tmp_path / "banner").write_text("Property of the lab\n")
    with Sshd(tmp_path, f"Banner {tmp_path / 'banner'}\nForceCommand {greeting}") as server:
        result = make_board(**server.settings()).run(["echo", "hello"])
    assert (result.stdout, result.stderr) == ("hello\n", "")


def test_a_new_host_key_is_accepted_only_if_asked_and_a_changed_one_never(
    make_board, sshd, tmp_path
):
    keys = sshd.settings() | {"known_hosts": tmp_path / "new" / "known"}
    assert works(make_board(**keys, accept_new_host_key=True))
    assert works(make_board(**keys))
    keys["known_hosts"].write_text(f"[127.0.0.1]:{sshd.port} {public(make_key(tmp_path / 'k'))}")
    with pytest.raises(BoardError, match="has changed"):
        works(make_board(**keys, accept_new_host_key=True))


def test_a_password_comes_from_the_environment_and_reaches_no_message(
    make_board, tmp_path, monkeypatch
):
    need_root("a server with passwords")
    hashed = subprocess.check_output(
        [tool("busybox"), "mkpasswd", "-m", "sha512", "open sesame"], text=True
    )
    extra = "PasswordAuthentication yes\nPermitRootLogin yes"
    with Sshd(tmp_path / "server", extra, password_hash=hashed.strip()) as server:
        keys = server.settings() | {"identity": None, "password_env": "BOARD_PASSWORD"}
        with pytest.raises(BoardError, match=r"\$BOARD_PASSWORD is not set"):
            works(make_board(**keys))
        monkeypatch.setenv("BOARD_PASSWORD", "open barley")
        with pytest.raises(BoardError, match="refused the login") as refusal:
            works(make_board(**keys))
        assert "barley" not in str(refusal.value)
        monkeypatch.setenv("BOARD_PASSWORD", "open sesame")
        assert works(make_board(**keys))


def test_a_jump_host_from_an_included_file_is_used_and_its_key_checked(
    make_board, sshd, home, tmp_path
):
    with Sshd(tmp_path / "gate", "LogLevel DEBUG") as gate:
        (home / "config").write_text(f"Include {home / 'lab'}\n")
        (home / "lab").write_text(
            "".join(
                f"Host {alias}\n HostName 127.0.0.1\n Port {server.port}\n User {server.user}\n"
                f" IdentityFile {server.identity}\n UserKnownHostsFile {server.known_hosts}\n"
                for alias, server in {"gate": gate, "pi": sshd}.items()
            )
            + " ProxyJump gate\n"
        )
        assert works(make_board(url="ssh://pi"))
        assert f"target 127.0.0.1 port {sshd.port}" in (gate.folder / "log").read_text()
        gate.known_hosts.write_text("")
        with pytest.raises(BoardError, match=f"host key of .*:{gate.port} is not in"):
            works(make_board(url="ssh://pi"))


@pytest.mark.parametrize(
    ("signing", "trusted"),
    [
        (["-n", "127.0.0.1"], True),
        (["-n", "another-board"], False),
        (["-n", "127.0.0.1", "-V", "-2d:-1d"], False),
    ],
)
def test_a_host_certificate_counts_if_it_is_valid_and_for_this_host(
    make_board, tmp_path, signing, trusted
):
    authority = make_key(tmp_path / "authority")
    with Sshd(tmp_path / "server") as server:
        server.stop()
        sign = [tool("ssh-keygen"), "-q", "-s", authority, "-h", "-I", "board", *signing]
        subprocess.run([*sign, server.host_keys[0]], check=True)
        with server.config.open("a") as config:
            config.write(f"HostCertificate {server.host_keys[0]}-cert.pub\n")
        server.start()
        for signer in authority, make_key(tmp_path / "stranger"):
            server.known_hosts.write_text(f"@cert-authority * {public(signer)}")
            if trusted and signer == authority:
                assert works(make_board(**server.settings()))
            else:
                with pytest.raises(BoardError, match="is not in"):
                    works(make_board(**server.settings()))


@pytest.mark.skipif(paramiko.__version__ < "5", reason="paramiko 4 still speaks ssh-rsa")
def test_a_board_that_offers_only_ssh_rsa_is_explained(make_board, tmp_path):
    with (
        Sshd(tmp_path, "HostKeyAlgorithms ssh-rsa", key_kinds=["rsa"]) as server,
        pytest.raises(BoardError, match=r"ssh-rsa.*Ed25519"),
    ):
        works(make_board(**server.settings()))
