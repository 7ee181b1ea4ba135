"""What `threadpool 10`, of the examples, fires to any destination."""

import collections
import re

from harness import BUILD

THREADPOOL = BUILD / "bin" / "threadpool"


def check_pool(names, output):
    workers = int(re.fullmatch(r"balance 55, workers (\d+)\n", output)[1])
    counts = collections.Counter(names)
    assert counts["ThreadPoolEnqueue"] == counts["ThreadPoolDequeue"] == 10
    assert counts["ThreadPoolWorkerThreadStart"] == counts["ThreadPoolWorkerThreadStop"] == workers
    assert counts["ThreadPoolWorkerThreadAdjustmentAdjustment"] == workers
    assert counts["ContentionStart_V2"] == counts["ContentionStop_V1"] > 0
