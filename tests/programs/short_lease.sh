#!/bin/sh
# Runs in the test kernel. It notes which file a buffer has at first, after a reader, and after a
# cleaner.
buffer=.t.nettrace.buffer/events
echo 1 >/proc/sys/fs/lease-break-time
mkfifo /tmp/in /tmp/out
TAPLINE_OUTPUT=t.nettrace service </tmp/in >/tmp/out &
exec 3>/tmp/in 4</tmp/out
read -r _ <&4
echo orders 100 >&3
read -r _ <&4
stat -c %i $buffer >inodes

until grep -q 'LEASE *ACTIVE *READ' /proc/locks; do sleep 0.1; done
echo 45 >/proc/sys/fs/lease-break-time
head -c 8 $buffer >/dev/null
stat -c %i $buffer >>inodes

: >$buffer
stat -c %i $buffer >>inodes
echo orders 100 >&3
exec 3>&-
wait
