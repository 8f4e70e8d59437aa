"""`evalflow ui`"""

import signal
import webbrowser
from contextlib import suppress

from evalflow.cli.status import BROKE, PASSED
from evalflow.reports import print_note
from evalflow.tracking.server import serve
from evalflow.tracking.settings import TrackingSettings


def command(port: int | None, uri: str | None, no_browser: bool) -> int:
    # So that `kill`, like Ctrl-C, also stops the server.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serve(TrackingSettings(uri=uri), port) as (address, server):
        print_note(f"MLflow is at {address}{' (Ctrl-C stops it)' if server else ''}", stderr=False)
        if not no_browser:
            webbrowser.open(address)
        if server and server.wait():
            return BROKE
    return PASSED
