"""Waits in epoll, poll or select on sockets in known states. It holds their far ends too.

For each wait it prints what that should be named, and how long it slept. The modes "thousands",
"singly", "closed" and "crowded" expect a network namespace of their own."""

import fcntl
import json
import resource
import select
import socket
import struct
import sys
import threading
import time
from pathlib import Path

CALL = sys.argv[1]
far_ends = []


def queued_ns():
    with open("/proc/thread-self/schedstat") as counts:
        return int(counts.read().split()[1])


def slept_ms():
    while True:
        before_ns, off_processor_ns = queued_ns(), time.monotonic_ns() - time.thread_time_ns()
        if queued_ns() == before_ns:
            return (off_processor_ns - before_ns) / 1e6


def wait_on(name, *sockets):
    sockets += socket.socketpair()
    loop = select.epoll() if CALL == "epoll" else select.poll()
    for member in sockets:
        loop.register(member, select.POLLIN)
    before_ms = slept_ms()
    if CALL == "select":
        select.select(sockets, [], [], 0.3)
    else:
        loop.poll(0.3 if CALL == "epoll" else 300)
    print(json.dumps({name: slept_ms() - before_ms}))


def listen():
    return socket.create_server(("127.0.0.1", 0))


def address(listener):
    return "%s:%d" % listener.getsockname()


def connect(listener):
    """Returns the end that connected, and the one that was accepted."""
    ends = socket.create_connection(listener.getsockname()), listener.accept()[0]
    far_ends.extend([listener, *ends])
    return ends


def say(speaker, hearer, pieces=1):
    speaker.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    for _ in range(pieces):
        speaker.send(b"?")
        hearer.recv(1)


def used(listener):
    """A connection whose request, in two pieces, has been answered at once."""
    outgoing, accepted = connect(listener)
    say(outgoing, accepted, 2)
    say(accepted, outgoing)
    return outgoing, accepted


def unanswered(listener):
    outgoing, accepted = connect(listener)
    say(outgoing, accepted)
    return outgoing, accepted


def server(clients=2):
    """An idle server's sockets: a listener, clients, a pool, and a log that it streams."""
    listener, database, log = listen(), listen(), connect(listen())
    say(*log, 10)
    members = [listener, log[0]] + [used(database)[0] for _ in range(3)]
    return members + [used(listener)[1] for _ in range(clients)]


def wait_for_upstream(members):
    upstream = listen()
    wait_on(address(upstream), *members, unanswered(members[0])[1], unanswered(upstream)[0])


def start_loopback():
    set_flags, up = 0x8914, 1
    fcntl.ioctl(socket.socket(), set_flags, struct.pack("16sH22x", b"lo", up))


def wait_on_one_at_a_time():
    start_loopback()
    listener = listen()
    outgoing, accepted = connect(listener)
    wait_on(address(listener), outgoing)
    wait_on("client " + address(outgoing), accepted)


def wait_in_closed_network():
    """The observer gets no counters, so only a loop without connections is surely idle."""
    start_loopback()
    listener, upstream = listen(), listen()
    wait_on("listening on " + address(listener), listener)
    client = unanswered(listener)[1]
    wait_on("new work or the answer to a client of " + address(listener), listener, client)
    wait_on("new work or " + address(upstream), listener, client, unanswered(upstream)[0])


def sleep_briefly_in_a_crowd():
    """Closed connections linger, and make looks so costly that there are few. The loop's request
    is open only at first. It prints for how long."""
    start_loopback()
    listener, upstream, loop = listen(), listen(), select.epoll()
    for _ in range(8000):
        socket.create_connection(listener.getsockname()).close()
        listener.accept()[0].close()
    (asker, client), (outgoing, answerer) = unanswered(listener), unanswered(upstream)
    for member in listener, client, outgoing:
        loop.register(member, select.EPOLLIN)

    def sleep_briefly(seconds):
        from_s = time.monotonic()
        while time.monotonic() < from_s + seconds:
            loop.poll(0.001)
        return (time.monotonic() - from_s) * 1000

    print(json.dumps({address(upstream): sleep_briefly(0.3)}))
    say(answerer, outgoing)
    say(client, asker)
    sleep_briefly(1.2)


def wait_among_thousands(output):
    """Listing them is so costly that the observer may put it off, so this waits until it has.
    All of the process's sockets count here, far ends too, so only one request may be open."""
    start_loopback()
    resource.setrlimit(resource.RLIMIT_NOFILE, (5000, 5000))
    members, upstream, loop = server(2200), listen(), select.epoll()
    for member in [*members, unanswered(upstream)[0]]:
        loop.register(member, select.EPOLLIN)
    while f'"{address(upstream)}"' not in Path(output).read_text():
        loop.poll(0.5)
    print(json.dumps({address(upstream): 0}))


def ask_from_another_thread(ending):
    """The loop sleeps through the request. An answer wakes it, but giving up does not."""
    upstream = listen()
    pool = [used(upstream) for _ in range(3)]
    loop = select.epoll()
    for outgoing, _ in pool:
        loop.register(outgoing, select.EPOLLIN)
    sleeper = threading.Thread(target=loop.poll)
    sleeper.start()
    time.sleep(0.4)
    before = time.monotonic()
    say(*pool[1])
    time.sleep(0.5)
    if ending == "answer":
        pool[1][1].send(b"!")
    else:
        pool[1][0].close()
    print(json.dumps({address(upstream): (time.monotonic() - before) * 1000}))
    time.sleep(0.3)
    pool[0][1].send(b"!")
    sleeper.join()


def unix_connection(path):
    """Returns a listener, and a connection that it has yet to accept."""
    listener, outgoing = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    listener.bind(path)
    listener.listen()
    outgoing.connect(path)
    far_ends.append(listener)
    return listener, outgoing


def udp_socket(peer=None):
    own = socket.socket(type=socket.SOCK_DGRAM)
    own.bind(("127.0.0.1", 0))
    if peer:
        own.connect(peer.getsockname())
    return own


def wait_without_counters():
    members, (listener, outgoing) = server(20), unix_connection("read.sock")
    far_ends.append(listener.accept()[0])
    outgoing.send(b"?")
    far_ends[-1].recv(1)
    wait_on("new work or read.sock", *members, outgoing)
    members.append(unanswered(members[0])[1])
    owed = "the answer to a client of " + address(members[0])
    wait_on(owed + ", perhaps from read.sock", *members, outgoing)

    outgoing = unix_connection("queued.sock")[1]
    outgoing.send(b"?")
    wait_on("queued.sock", *members, outgoing)

    listener, outgoing = unix_connection("served.sock")
    wait_on("new work or the answer to a client of served.sock", listener, listener.accept()[0])

    resolver = udp_socket()
    wait_on("new work or " + address(resolver), listen(), udp_socket(resolver))
    wait_on("new work or a UDP peer", listen(), resolver)


def wait_with_paused_client():
    """The client is not in the set, as in PgBouncer's queue."""
    members = server()
    used(members[0])
    owed = "the answer to a client of " + address(members[0])
    wait_on(owed, *members)
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    wait_on("new work or " + owed, *members)


def main():
    members = server()
    wait_on("listening on " + address(members[0]), *members)
    wait_for_upstream(server())

    members = server()
    wait_on("the answer to a client of " + address(members[0]), *members, unanswered(members[0])[1])

    members, polled = server(0), listen()
    wait_on("new work or " + address(polled), *members, unanswered(polled)[0])

    upstream = listen()
    pool = [used(upstream) for _ in range(5)]
    time.sleep(0.02)  # for the kernel's clock to tick
    say(*pool[3])
    wait_on(address(upstream), *(outgoing for outgoing, _ in pool))

    if CALL == "epoll":
        wait_for_upstream(server(min(400, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4)))
    else:
        listeners = [listen() for _ in range(6)]
        wait_on("listening on " + address(listeners[0]), *listeners)


if sys.argv[2:3] == ["thousands"]:
    wait_among_thousands(sys.argv[3])
elif sys.argv[2:3] == ["threads"]:
    ask_from_another_thread(sys.argv[3])
elif sys.argv[2:] == ["opaque"]:
    wait_without_counters()
    wait_with_paused_client()
elif sys.argv[2:] == ["singly"]:
    wait_on_one_at_a_time()
elif sys.argv[2:] == ["closed"]:
    wait_in_closed_network()
elif sys.argv[2:] == ["crowded"]:
    sleep_briefly_in_a_crowd()
else:
    main()
