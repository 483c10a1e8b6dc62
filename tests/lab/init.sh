#!/bin/busybox sh
# shellcheck shell=dash
# A guest's first process. It runs the commands that guest.py sends over the console, one after another.
#
# A request is a line with a size and a script, escaped for printf, and then that many bytes of standard input. The
# answer is one line: the mark, the exit status, and standard output and error in base64, with colons between.

/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
export PATH=/bin
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
while read -r module; do
    insmod "/modules/$module"
done </modules/order

# The kernel takes an emulator's interrupts to be slow, and would lower the sampling rate for good.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent

stty raw -echo
printf '\n@@ready\n'
while read -r input_size script; do
    : >/run/input
    [ "$input_size" = 0 ] || dd bs="$input_size" count=1 iflag=fullblock of=/run/input 2>/dev/null
    printf %b "$script" >/run/script
    # shellcheck source=/dev/null
    (
        set -e
        . /run/script
    ) </run/input >/run/output 2>/run/errors
    printf '\n@@done:%d' $?
    for stream in /run/output /run/errors; do
        printf :
        # Starting a program is the dearest thing in an emulator.
        [ ! -s $stream ] || base64 -w 0 $stream
    done
    echo
done
