"""MLflow's UI on loopback, and a headless Chromium that can reach nothing else."""

import http.client
import shutil
import sys
from contextlib import contextmanager, suppress

from playwright.sync_api import sync_playwright
from processes import ProcessGroup, free_port

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def mlflow_ui(command, folder):
    """Run the words of an `mlflow ui` command on a free port, and yield that port."""
    port = free_port()

    def is_up():
        with suppress(OSError):
            (probe := http.client.HTTPConnection("127.0.0.1", port)).request("GET", "/health")
            return probe.getresponse().status == 200

    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    arguments = [sys.executable, "-m", *command, f"--port={port}", "--workers=1"]
    with ProcessGroup(arguments, quiet, cwd=folder) as server:
        server.wait_until(is_up)
        yield port


@contextmanager
def laptop_page():
    """Yield a page of a laptop's size, in a browser that has never seen the UI."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        context = browser.new_context(viewport={"width": 1440, "height": 900})
        context.set_default_timeout(90_000)
        yield context.new_page()
        browser.close()
