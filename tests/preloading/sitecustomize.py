"""Python imports this as it starts. It hands a command of bin/ to `server.py`, and ends as that command ends."""

import marshal
import os
import sys


def hand_over(address):
    import socket

    # The listing's own descriptor is closed again by the time that it is read.
    descriptors = [int(x) for x in os.listdir("/proc/self/fd") if os.path.lexists(f"/proc/self/fd/{x}")]
    request = (descriptors, sys.argv, os.getcwd(), dict(os.environ), os.umask(0))
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.connect(address)
        socket.send_fds(server, [marshal.dumps(request)], descriptors)
        os._exit(server.recv(1)[0])


if os.path.dirname(os.path.realpath(sys.argv[0])) == os.path.realpath(f"{os.path.dirname(__file__)}/../../bin"):
    hand_over(os.environ["PRELOADING_SOCKET"])
