"""`rulstream notify`, on fleets in every stage of wear."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from benchmarks.harness.processes import LOOPBACK, BenchmarkFailed, running
from benchmarks.harness.rig import RULSTREAM, Rig, Server
from benchmarks.harness.traffic import LIVES, Fleet

SIZES = (1000, 50_000)
NOTICE_TABLE = "`notify`"


def notify(rig: Rig) -> None:
    """From the start of `rulstream notify` to its digest, for 1,000 and 50,000 engines."""
    with rig.service() as server:
        present = 0
        for size in sorted({max(LIVES, rig.scaled(size)) for size in SIZES}):
            rig.fill(server, Fleet(size - present, first=present), each=3)
            present = size
            rig.figures.put(NOTICE_TABLE, f"{size:,} engines", _until_told(rig, server))


def _until_told(rig: Rig, server: Server) -> dict[str, float]:
    heard: list[bytes] = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            heard.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer((LOOPBACK, 0), Webhook) as webhook, rig.scratch() as folder:
        threading.Thread(target=webhook.handle_request, daemon=True).start()
        command = [*RULSTREAM, "notify", "--url", server.url, "--state", str(folder)]
        command += ["--to", f"json://{LOOPBACK}:{webhook.server_port}", "--every", "3600"]
        idle = server.process.cpu_seconds()
        with running("notify", command, rig.load_cores, folder) as process:
            process.wait_for(lambda: heard)
            cells = {
                "start to digest, s": process.age,
                "service's CPU a look, s": server.process.cpu_seconds() - idle,
                "peak MB": process.megabytes("VmHWM"),
                "digest, bytes": len(heard[0]),
            }
    if b"critical" not in heard[0]:
        raise BenchmarkFailed(f"the digest should tell of critical engines: {heard[0][:500]!r}")
    return cells
