#!/bin/sh
# The first process of the test kernel. It runs /script in /out, and then sends that folder, as a
# tar archive, to the second serial port.
busybox mkdir -p /proc /sys /dev /tmp /out
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
export PATH=/bin:/usr/bin LD_LIBRARY_PATH=/lib
cd /out || exit

sh /script

stty -F /dev/ttyS1 raw
tar -czf /dev/ttyS1 .
reboot -f
