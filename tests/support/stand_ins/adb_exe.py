"""Runs the adb in its first argument with the streams that adb.exe has.

client/commandline.cpp of platform-tools 34 leaves those of `shell` in Windows's text mode.
"""

import contextlib
import os
import subprocess
import sys
import threading

pipe = subprocess.PIPE
adb = subprocess.Popen(sys.argv[1:], stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)


def send():
    with contextlib.suppress(OSError), open(adb.stdin.fileno(), "wb") as stdin:
        while chunk := os.read(0, 1 << 16):
            text, end, _ = chunk.replace(b"\r\n", b"\n").partition(b"\x1a")
            stdin.write(text)
            stdin.flush()
            if end:
                break


def show(source, target):
    while chunk := source.read(1 << 16):
        target.write(chunk.replace(b"\n", b"\r\n"))
        target.flush()


threading.Thread(target=send, daemon=True).start()
errors = threading.Thread(target=show, args=[adb.stderr, sys.stderr.buffer])
errors.start()
show(adb.stdout, sys.stdout.buffer)
errors.join()
os._exit(adb.wait())
