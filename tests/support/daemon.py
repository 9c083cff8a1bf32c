"""The real commands, as processes."""

import json
import signal
import subprocess
import sys


def plumewatch(*arguments, package="plumewatch", **options):
    command = [sys.executable, "-m", package, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def replay(site, readings):
    """What `plumewatch replay` prints, as (topic, payload)."""
    done = plumewatch("replay", site, readings)
    assert done.returncode == 0, done.stderr
    return [(line["topic"], line["payload"]) for line in map(json.loads, done.stdout.splitlines())]


def copy_site(source, folder, port=1883, extra=""):
    """The same site in a folder of its own, on a test broker's port."""
    site = folder / "site.toml"
    site.write_text(source.read_text().replace("port = 1883", f"port = {port}") + extra)
    return site


class Daemon:
    """`plumewatch run SITE`, or another long-running command, until the block ends."""

    def __init__(self, site, *options, command="run", package="plumewatch", env=None):
        self.command = [sys.executable, "-m", package, command, str(site), *map(str, options)]
        self._log = site.with_name(f"{command}.log")
        self._env = env

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=self._env)
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(30)

    def __enter__(self):
        return self.start()

    def __exit__(self, failure, *_):
        self.stop(signal.SIGKILL if failure else signal.SIGTERM)
        if failure:
            print(self.log)
