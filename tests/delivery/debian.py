"""A temporary Debian system, on which recipes run as root exactly as they are written.

It is an overlay on a root from make-debian-roots.sh. It has its own processes, and no network but
its own loopback, so the servers keep their packaged configurations and nothing outlives the test.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from delivery.programs import find_program, load_recipe, run, skip_or_fail

import spamfilter

ROOTS = Path(os.environ.get("SPAMFILTER_DEBIAN_ROOTS", "/var/cache/spamfilter-tests"))
_BOOT = """
ip link set lo up
mount -t tmpfs scratch "$PWD" && cd "$PWD" && mkdir upper work root
mount -t overlay -o lowerdir={lower},upperdir=upper,workdir=work system root
mount -t proc proc root/proc
bind() {{ mkdir -p "root/opt/$2" && mount --bind -o ro "$1" "root/opt/$2"; }}
{bind_mounts}
echo ready
exec 3<&0
cat <&3 &
wait  # and reap orphans, as an init must
"""
# The tests' own Python and libraries stand in for an installation.
_PYTHON = """#!/bin/sh
export PYTHONHOME=/opt/python LD_LIBRARY_PATH=/opt/python/lib
export PYTHONPATH=/opt/project:{libraries}
exec /opt/python/bin/python{version} "$@"
"""


class Debian:
    def __init__(self, release, directory):
        if os.getuid():
            pytest.skip("only root can mount a Debian system")
        if not (ROOTS / f"{release}.done").exists():
            skip_or_fail("run tests/delivery/make-debian-roots.sh")
        self._lower, self._directory = ROOTS / release, directory

    def __enter__(self):
        find_program("ip")
        sites = [path for path in sys.path if path.endswith("-packages") and os.path.isdir(path)]
        bind_mounts = {
            "python": sys.base_prefix,
            "project/spamfilter": spamfilter.__path__[0],
            **{f"site{number}": path for number, path in enumerate(sites)},
        }
        script = _BOOT.format(
            lower=shlex.quote(str(self._lower)),
            bind_mounts="\n".join(
                shlex.join(["bind", path, name]) for name, path in bind_mounts.items()
            ),
        )
        self._init = subprocess.Popen(
            ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "sh", "-ec", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self._directory,
        )
        assert self._init.stdout.readline() == b"ready\n"
        libraries = ":".join(f"/opt/site{number}" for number in range(len(sites)))
        version = "{}.{}".format(*sys.version_info)
        self.write("/usr/local/bin/python", _PYTHON.format(libraries=libraries, version=version))
        self.write(
            "/usr/local/bin/spamfilter", '#!/bin/sh\nexec /usr/local/bin/python -m spamfilter "$@"'
        )
        self.run_shell(
            "chmod 755 /usr/local/bin/*; echo 127.0.0.1 localhost $(hostname) >/etc/hosts"
        )
        return self

    def __exit__(self, *_):
        self._init.communicate()

    def run_shell(self, script, stdin=b""):
        """Run commands that must all succeed, and return what they print."""
        namespaces = f"/proc/{self._init.pid}/ns"
        enter = [
            f"--mount={namespaces}/mnt",
            f"--net={namespaces}/net",
            f"--pid={namespaces}/pid_for_children",
        ]
        environment = ["env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin"]
        # A daemon keeps the streams that it was started with, so it gets files rather than pipes.
        wrapper = 'o=$(mktemp); sh -ec "$0" >$o 2>$o.2; s=$?; cat $o; cat $o.2 >&2; exit $s'
        inside = ["chroot", self._directory / "root", *environment, "sh", "-c", wrapper, script]
        done = run("nsenter", *enter, *inside, stdin=stdin)
        assert done.returncode == 0, (script, done.stdout, done.stderr)
        return done.stdout.decode()

    def write(self, path, text):
        self.run_shell(f"mkdir -p $(dirname {path}); cat >{path}", text.encode())

    def apply_recipes(self, *titles):
        """Save each recipe that is a file, and run each of the others."""
        for title in titles:
            if title.startswith("/"):
                self.write(title.partition(",")[0], load_recipe(title))
            else:
                self.run_shell(load_recipe(title))
