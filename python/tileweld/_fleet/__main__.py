"""The broker, which `tileweld-tune` starts and talks to in lines of JSON."""

import json
import logging
import os
import sys
import threading
import warnings
from typing import Any

from .dispatcher import Dispatcher
from .roster import ClusterError

_output_lock = threading.Lock()


def send(**message: Any) -> None:
    with _output_lock:
        print(json.dumps(message), flush=True)


def answer(dispatcher: Dispatcher, request: dict[str, Any]) -> None:
    try:
        reply = dispatcher.run(request["job"], request["lane"])
    except Exception as error:  # The tuner waits for a reply, whatever has happened.
        reply = {"error": describe(error)}
    send(id=request["id"], reply=reply)


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, ClusterError | OSError) else f"{type(error).__name__}: {error}"


def main() -> None:
    # Standard error leads to the tuner too, and must not cut into a reply.
    logging.disable()
    warnings.simplefilter("ignore")
    hello = json.loads(sys.stdin.readline())
    try:
        dispatcher = Dispatcher(hello["connect"], hello["job"], lambda text: send(warning=text))
    except Exception as error:
        send(id=hello["id"], reply={"error": describe(error)})
        return
    send(id=hello["id"], reply={"hosts": len(dispatcher.roster.get_hosts())})
    try:
        for request in map(json.loads, sys.stdin):
            if "close" in request:
                break
            if "close_lane" in request:
                dispatcher.close_lane(request["close_lane"])
            else:
                threading.Thread(target=answer, args=(dispatcher, request), daemon=True).start()
    finally:
        dispatcher.close()


if __name__ == "__main__":
    main()
    # Dask's own clean-up at exit waits for a scheduler that may be gone.
    os._exit(0)
