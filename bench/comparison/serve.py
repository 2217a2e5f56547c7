"""`--serve`: keeps the servers up for `--remote` on another host."""

import sys
import time
from contextlib import ExitStack

from . import services
from .machine import rdma_devices
from .processes import Process
from .testbed import Testbed


def serve(testbed: Testbed, first_port: int) -> None:
    """Serves until interrupted. A server that ends, as perftest does, starts again."""
    ports = {
        service: first_port + index
        for index, service in enumerate(services.REMOTE)
        if rdma_devices() or service not in services.REMOTE_VERBS
    }
    running: dict[services.Service, Process] = {}
    with ExitStack() as everything:
        lives = {service: everything.enter_context(ExitStack()) for service in ports}

        def restart(service: services.Service) -> None:
            lives[service].close()
            server = services.start(service, testbed, [testbed.server_cpu], ports[service])
            running[service], _ = lives[service].enter_context(server)

        for service, port in ports.items():
            restart(service)
            print(f"port {port}: {service.name}", file=sys.stderr)
        print(f"listening on {testbed.host}:{first_port}", flush=True)
        while True:
            time.sleep(0.2)
            for service in ports:
                if running[service].child.poll() is not None:
                    restart(service)
