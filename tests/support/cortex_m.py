"""A Cortex-M4 in QEMU, whose UART is a terminal device of this machine, and a way to flash it.

QEMU counts instructions, so its ticks repeat exactly.
"""

import contextlib
import os
import select
import subprocess
import termios
import threading
import tty

from tests.support.tools import DATA, library_path, unpacked


def build_firmware(path, steps, **defines):
    """`steps` has a tag and a number of steps for each op."""
    compiler = unpacked("cortex_m") / "root/usr/bin/arm-none-eabi-gcc"
    defines["OPS"] = ", ".join(f'{{"{tag}", {count}}}' for tag, count in steps)
    flags = ["-mcpu=cortex-m4", "-mthumb", "-O1", "-ffreestanding", "-nostdlib", "-e", "start"]
    flags += [
        "-Wl,--section-start=.vectors=0,-Ttext=0x100",
        *(f"-D{k}={v}" for k, v in defines.items()),
    ]
    env = os.environ | {"LD_LIBRARY_PATH": library_path(compiler.parents[2])}
    subprocess.run(
        [compiler, *flags, DATA / "firmware/firmware.c", "-o", path], check=True, env=env
    )
    return path


class CortexM:
    def __init__(self, folder):
        self._folder, self._qemu, self._stopped = folder, None, False
        self._root = unpacked("cortex_m") / "root"
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.device, self.flashes = os.ttyname(self._slave), 0
        for name in "image", "done":
            os.mkfifo(folder / name)
        self._images = os.open(folder / "image", os.O_RDWR)
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def settings(self, baud=115200):
        script = f'echo "$0" >{self._folder}/image; cat {self._folder}/done'
        flash = ["sh", "-c", script, "{firmware}"]
        return {"url": f"serial://{self.device}?baud={baud}", "flash": flash, "link_timeout": 5}

    def flash(self, firmware):
        subprocess.run([*self.settings()["flash"][:-1], firmware], check=True)

    def close(self):
        self._stopped = True
        self._thread.join()
        self._halt()
        for descriptor in self._master, self._slave, self._images:
            os.close(descriptor)

    def _halt(self):
        if qemu := self._qemu:
            qemu.kill()
            qemu.communicate()
        self._qemu = None

    def _serve(self):
        while not self._stopped:
            uart = [self._qemu.stdout.fileno()] if self._qemu else []
            ready = select.select([self._images, *uart], [], [], 0.1)[0]
            if self._images in ready:
                self._boot(os.read(self._images, 4096).decode().strip())
            elif ready:
                data = os.read(uart[0], 4096)
                if termios.tcgetattr(self._slave)[4] != termios.B115200:
                    data = bytes(byte * 37 % 256 | 128 for byte in data)
                # What nobody reads is lost, as on a wire.
                with contextlib.suppress(BlockingIOError):
                    os.write(self._master, data)

    def _boot(self, firmware):
        self._halt()
        with open(firmware, "rb") as image:
            (self._folder / "flash.elf").write_bytes(image.read())
        argv = [self._root / "usr/bin/qemu-system-arm", "-M", "mps2-an386", "-icount", "shift=0"]
        argv += ["-display", "none", "-monitor", "none", "-nic", "none", "-serial", "stdio"]
        self._qemu = subprocess.Popen(
            [*argv, "-kernel", self._folder / "flash.elf"],
            env={"LD_LIBRARY_PATH": library_path(self._root)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.flashes += 1
        (self._folder / "done").write_text("")
