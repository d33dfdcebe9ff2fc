"""Tests with a real MLflow server, behind a loopback relay that drops a reply and goes down."""

import http.client
import re
import shlex
import sys
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from browser import mlflow_ui
from mlflow import MlflowClient
from processes import ProcessGroup, free_port, needs_proc, sweep
from tracked import Tracked, run

from harness.cli.summary import show_run
from harness.store.workdir import Workdir


class Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        relay, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if relay.down:
            return
        upstream = http.client.HTTPConnection("127.0.0.1", relay.upstream)
        upstream.request(self.command, self.path, body, {"Content-Type": "application/json"})
        reply = upstream.getresponse()
        content = reply.read()
        relay.created += self.path.endswith("runs/create")
        if self.path.endswith("runs/create") and relay.created == 3:
            relay.down = True  # the server created the run, but the sweep gets no reply
            return
        self.send_response(reply.status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


@needs_proc
@pytest.mark.faults
def test_runs_missed_during_an_outage_are_logged_later_without_duplicates(reference_run, tmp_path):
    path, expected, _ = reference_run
    store, port = f"sqlite:///{tmp_path}/server.db", free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", store]
    command += ["--host=127.0.0.1", f"--port={port}", "--workers=1"]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}

    def is_up():
        with suppress(OSError):
            (probe := http.client.HTTPConnection("127.0.0.1", port)).request("GET", "/health")
            return probe.getresponse().status == 200

    with (
        ProcessGroup(command, quiet, cwd=tmp_path) as server,
        ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay,
    ):
        relay.upstream, relay.down, relay.created = port, False, 0
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        server.wait_until(is_up)
        env = {"MLFLOW_TRACKING_URI": f"http://me:s3cret@127.0.0.1:{relay.server_port}"}
        with sweep(path, "--workdir", tmp_path / "work", "--workers=1", env=env) as driver:
            shown = driver.ends()
        assert "MLflow is out of date" in shown
        assert (tmp_path / "work/reports/small/results.csv").read_text() == expected
        relay.down = False
        with sweep(path, "--workdir", tmp_path / "work", "--workers=1", env=env) as driver:
            shown += driver.ends()
        relay.shutdown()

    client = MlflowClient(store)
    runs = client.search_runs([client.get_experiment_by_name("small").experiment_id])
    assert Counter(run.info.status for run in runs) == {"FINISHED": 2 + 14 + 16 + 2}
    assert f"http://127.0.0.1:{relay.server_port}/#/experiments/1/runs?" in shown
    assert len({run.info.run_name for run in runs}) == len(runs)
    written = [file.read_bytes() for file in (tmp_path / "work").rglob("*") if file.is_file()]
    assert not any(b"s3cret" in content for content in [shown.encode(), *written])


@needs_proc
@pytest.mark.faults
def test_the_printed_command_serves_a_work_directory_with_special_characters(tmp_path, capsys):
    done = run(folder := tmp_path / "a?b=c#d%20e% 'f'")
    show_run(done, Workdir(folder))
    [printed] = re.findall("mlflow ui .*", capsys.readouterr().out)
    work = Tracked(folder, done.findings.manifest)
    run_id = work.named()["cell"].info.run_id
    with mlflow_ui(shlex.split(printed), folder) as port:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", f"/get-artifact?run_id={run_id}&path=model/model.json")
        assert connection.getresponse().read() == (work.model / "model.json").read_bytes()
    assert list(tmp_path.iterdir()) == [folder]
