"""Runs each command in a fork of one process that has done the imports, which are half of a short command's time.

The command gets its caller's arguments, descriptors, folder, environment and umask, but not its limits or signals.
It runs threads where it would fork workers.
"""

import fcntl
import gc
import marshal
import multiprocessing
import os
import pkgutil
import runpy
import socket
import socketserver
import sys
from importlib import import_module

import spkclust

# Not onnxruntime or huggingface_hub: they read a test's environment as they load.
LIBRARIES = "av matplotlib.figure onnx scipy.fft scipy.signal sklearn.cluster sklearn.manifold sklearn.neural_network"


def run(received, descriptors, arguments, folder, environment, umask):
    out_of_the_way = [fcntl.fcntl(x, fcntl.F_DUPFD_CLOEXEC, max(descriptors) + 1) for x in received]
    for source, target in zip(out_of_the_way, descriptors, strict=True):
        os.dup2(source, target)
    sys.stdin = os.fdopen(0)
    sys.stdout = os.fdopen(1, "w")
    sys.stderr = os.fdopen(2, "w", errors="backslashreplace")
    sys.argv = arguments
    os.chdir(folder)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(environment)
    runpy.run_path(arguments[0], run_name="__main__")


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        request, received, *_ = socket.recv_fds(self.request, 1 << 20, 64)
        command = multiprocessing.get_context("fork").Process(target=run, args=(received, *marshal.loads(request)))
        command.start()
        command.join()
        status_as_the_shell_has_it = command.exitcode if command.exitcode >= 0 else 128 - command.exitcode
        self.request.send(bytes([status_as_the_shell_has_it]))


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    socket_type = socket.SOCK_SEQPACKET


if __name__ == "__main__":
    for name in (*LIBRARIES.split(), *(x.name for x in pkgutil.walk_packages(spkclust.__path__, "spkclust."))):
        import_module(name)
    gc.freeze()  # or each fork would copy all their pages as it collects
    with Server(sys.argv[1], Handler) as server:
        print("ready", flush=True)
        server.serve_forever()
