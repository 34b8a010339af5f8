"""Serves the pages that the Plotly and AG Grid notebooks query, with both libraries as npm ships them."""

import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_HERE = Path(__file__).parent
_MODULES = _HERE.parent / "node_modules"
FILES = {
    "/chart.html": _HERE / "pages/chart.html",
    "/grid.html": _HERE / "pages/grid.html",
    "/plotly.js": _MODULES / "plotly.js-dist-min/plotly.min.js",
    "/ag-grid.js": _MODULES / "ag-grid-community/dist/ag-grid-community.min.js",
}


class _Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        return str(FILES.get(path, ""))

    def log_message(self, *_):
        pass


def serve():
    """Start serving on a free loopback port, until Python ends, and return the address."""
    if not all(file.is_file() for file in FILES.values()):
        raise FileNotFoundError(f"The libraries are not installed: run `npm ci` in {_HERE.parent}.")
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
