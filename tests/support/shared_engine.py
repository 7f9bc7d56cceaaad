"""Let other processes use a `LocalQdrant`, as they would use one Qdrant server.

Run as a module, this is the `memstream` command, with every index URL leading to that engine.
"""

import os
import threading
from contextlib import contextmanager, suppress
from multiprocessing.connection import Client, Listener

SOCKET = "SHARED_ENGINE_SOCKET"


@contextmanager
def sharing(engine, monkeypatch):
    def answer(connection):
        with connection, suppress(EOFError, OSError):
            while True:
                name, arguments, options = connection.recv()
                try:
                    connection.send((getattr(engine, name)(*arguments, **options), None))
                except Exception as error:  # noqa: BLE001 - the caller raises it
                    connection.send((None, error))

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=answer, args=(listener.accept(),), daemon=True).start()

    with Listener(family="AF_UNIX") as listener:
        threading.Thread(target=accept, daemon=True).start()
        monkeypatch.setenv(SOCKET, listener.address)
        yield


class _Engine:
    def __init__(self):
        self._connection, self._lock = Client(os.environ[SOCKET]), threading.Lock()

    def __getattr__(self, name):
        def call(*arguments, **options):
            with self._lock:
                self._connection.send((name, arguments, options))
                result, error = self._connection.recv()
            if error:
                raise error
            return result

        return call


def use_it():
    from memstream.pipeline.adapters.index import server as server_index

    server_index.qdrant_at = lambda settings: _Engine()


if __name__ == "__main__":
    from memstream.cli import main

    use_it()
    main()
