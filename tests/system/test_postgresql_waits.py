"""PostgreSQL waits for its locks in epoll, as it does for work. It says itself which is which."""

import glob
import json
from pathlib import Path

from harness import TAPLINE, need_root, plain_build_only, run, tapline, wait_until
from recording import METHODS
from reporting import columns

pytestmark = plain_build_only

SCHEMA = "create table stock as select 1 as left_over; create table prices (cents int)"
HOLD = "begin; update stock set left_over = 2; lock prices; select pg_advisory_lock(7)"
SELL = "update stock set left_over = 0"
ROW = "a row that another transaction has locked"
TABLE = "a table or an index that another transaction has locked"
ADVISORY = "an advisory lock"

# By PostgreSQL's name for the wait: what leads to it, and our kind and object.
STALLS = {
    "transactionid": (SELL, "lock", ROW),
    "tuple": (SELL, "lock", ROW),
    "relation": ("select * from prices", "lock", TABLE),
    "advisory": ("select pg_advisory_lock(7)", "lock", ADVISORY),
    "PgSleep": ("select pg_sleep(600)", "sleep", None),
}


def stall(start, psql, statement, event):
    """Returns the id of a new backend, once the statement has brought it to that wait."""
    print(f"{statement};", file=start(*psql).stdin, flush=True)
    query = f"select pid from pg_stat_activity where wait_event = '{event}' and state <> 'idle'"
    return int(wait_until(lambda: run(*psql, "-c", query).stdout))


def wait_of(pid):
    (stack,) = json.loads(tapline("stacks", "--json", "-p", pid).stdout)["stacks"]
    return stack["threads"][0].get("wait")


def watch(method, pid, topic):
    words = ["report", topic, "--json", "-p", pid, "--duration", "200ms"]
    return json.loads(run(*METHODS[method], TAPLINE, *words).stdout)


def test_a_backend_that_is_held_up_is_not_idle(start, database):
    need_root()
    port = dict(part.split("=") for part in database.split(";"))["Port"]
    tools = Path(max(glob.glob("/usr/lib/postgresql/*/bin")))
    psql = [tools / "psql", "-XAtq", "-h", "127.0.0.1", "-p", port, "-U", "tester", "postgres"]
    run(*psql, "-c", SCHEMA)
    # As one statement, so that the backend does not wait for its client before it has every lock.
    holder = stall(start, psql, HOLD.replace(";", r"\;"), "ClientRead")

    backends = {}
    for event, (statement, kind, name) in STALLS.items():
        backends[event] = stall(start, psql, statement, event)
        wait = wait_until(lambda: wait_of(backends[event]))
        assert (wait["kind"], wait.get("object")) == (kind, name), event

    # Two backends wait for the row, so it is neither's alone.
    expected = {(ROW, None), (TABLE, backends["relation"]), (ADVISORY, backends["advisory"])}
    server = Path(f"/proc/{holder}/stat").read_text().split()[3]
    for method in METHODS:
        wait_until(
            lambda: set(columns(watch(method, server, "locks")["by_lock"], "symbol", "pid"))
            == expected
        )
    assert watch("polling", backends["PgSleep"], "waits")["idle"] == []
    idle = wait_until(lambda: watch("polling", holder, "waits")["idle"])
    assert columns(idle, "site") == [("secure_read",)]
