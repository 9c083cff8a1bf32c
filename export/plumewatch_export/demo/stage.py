"""Sets the demo up as a user would: a site file, keys, a model, a broker and two services."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from string import Template

from plumewatch.models.signing import write_keys
from plumewatch.site.load import load_site
from plumewatch.site.schema import Site
from plumewatch_export import embedded_broker
from plumewatch_export.surrogate import exchangers
from plumewatch_export.surrogate.training import train


@contextmanager
def running_site(folder: Path) -> Iterator[Site]:
    """The services' logs go to `services.log` in the folder."""
    path, key, port = folder / "site.toml", folder / "demo.key", embedded_broker.free_port()
    template = Template(Path(__file__).with_name("site.toml").read_text())
    with ExitStack() as services, (folder / "services.log").open("w") as log:

        def start(*command: str | Path) -> None:
            # In a session of its own, so that Ctrl-C ends the services in order.
            process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
            services.enter_context(process)
            services.callback(process.terminate)

        start(*embedded_broker.command(port))
        path.write_text(
            template.substitute(broker_port=port, page_port=embedded_broker.free_port())
        )
        site = load_site(path)
        write_keys(key, folder / "demo.pub")
        surrogate = site.surrogates[0]
        trained = train(surrogate, exchangers.offline_rows())
        trained.offline.write(surrogate.model)
        trained.bundle.write(surrogate.model)
        embedded_broker.wait_for_port(port)
        start(sys.executable, "-m", "plumewatch_export", "retrain", path, "--key", key)
        start(sys.executable, "-m", "plumewatch", "run", path)
        yield site
