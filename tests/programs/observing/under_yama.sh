#!/bin/sh
# A plain user in the test kernel, who may debug only descendants and has no memory for perf events.
chmod 755 /
chmod 1777 /tmp /out
echo 1 >/proc/sys/kernel/yama/ptrace_scope
echo 0 >/proc/sys/kernel/perf_event_mlock_kb
plainly="/usr/bin/prlimit --memlock=0 /usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups"

# The first worker is an orphan, whose end `cat` waits for. The second is a grandchild.
$plainly tapline run -o tree.nettrace \
    sh -c '(bystander work_and_rest 500 &) | cat; bystander work_and_rest 500; :' 2>run.txt

$plainly sleep 1000 &
until [ "$(cat /proc/$!/comm)" = sleep ]; do sleep 0.1; done
$plainly tapline report -p $! --duration 1s 2>report.txt
$plainly tapline stacks -p $! 2>stacks.txt
kill $!

echo 2 >/proc/sys/kernel/yama/ptrace_scope
$plainly tapline run -o refused.nettrace echo ran >refused.txt 2>&1
