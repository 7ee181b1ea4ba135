#!/bin/sh
# Records user_events in the test kernel.
mkdir /elsewhere

# ask COMMAND FILE: gives the running program a command, and adds its answer to the file.
ask() {
    echo "$1" >&3
    read -r answer <&4
    echo "$answer" >>"$2"
}

# record NAME COMMANDS [OPTION...]: perf records one run of the program.
record() {
    name=$1
    commands=$2
    shift 2
    echo "$commands" | perf record -q -B -N --no-bpf-event -k monotonic -e 'user_events:*' \
        -o "$name.data" "$@" destinations >"$name.out"
}

tapline doctor >doctor-unmounted.txt
mount -t tracefs tracefs /elsewhere
tapline doctor >doctor-mounted.txt
events=/elsewhere/events/user_events
echo descriptors | TAPLINE_USER_EVENTS=0 destinations >descriptors.txt
echo descriptors | destinations >>descriptors.txt

# perf can name a tracepoint only while some program has it registered.
mkfifo /tmp/commands /tmp/answers
destinations </tmp/commands >/tmp/answers &
exec 3>/tmp/commands 4</tmp/answers
ask status status.txt
ask keep-script-events /dev/null
ls $events >tracepoints.txt
for tracepoint in Test_Shop_L5K20 Test_Shop_L4K1; do
    echo 1 >$events/$tracepoint/enable
    ask status status.txt
    echo 0 >$events/$tracepoint/enable
done
ask status status.txt

echo 1 >$events/enable
ask huge /dev/null
grep -c Test_ /elsewhere/trace >ftrace-count.txt
ln -s $events/enable enable
ask close closed.txt
echo lock-out | destinations >locked-out.txt
unloading libhost_plugin_static.so reload >reloaded.txt
for how in lock-out lock-out-on-old-kernel; do
    unloading libhost_plugin.so $how >unloaded-$how.txt 2>&1
done
rm enable
echo 0 >$events/enable

TAPLINE_OUTPUT=session.nettrace record both fire
record hard 'huge wide signal fork fire take-descriptors fire'
record cut-off 'fire take-descriptors drop-root fire' 2>/dev/null
record overrun flood -m 1
echo fire | perf record -q -g --no-bpf-event -k monotonic -e 'user_events:*' \
    -e sched:sched_process_exec -o - sh -c 'exec destinations >/dev/null' >pipe.data

# The first one keeps the tracepoints registered.
threadpool 100000 &
for kind in L4K4000 L4K10000 L5K80010000; do
    until [ -d $events/Microsoft_Windows_DotNETRuntime_$kind ]; do sleep 1; done
done
kill -STOP $!
perf record -q -B -N --no-bpf-event -k monotonic -e 'user_events:*_L4K4000' \
    -e 'user_events:*_L4K10000' -e 'user_events:*_L5K80010000' -o threadpool.data \
    threadpool 10 >threadpool.out
kill -KILL $!
