#!/bin/busybox sh
# shellcheck shell=dash
# A guest's first process. It runs the commands that guest.py sends over the console, one after another.
#
# A request is a line with two sizes, then that many bytes of script and of standard input. The answer is one line:
# the mark, the exit status, and standard output and error in base64, with colons between.

/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
export PATH=/bin
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
while read -r module; do
    insmod "/modules/$module"
done </modules/order

stty raw -echo
printf '\n@@ready\n'
while read -r script_size input_size; do
    # head would read ahead, into the next part.
    dd bs="$script_size" count=1 iflag=fullblock of=/run/script 2>/dev/null
    : >/run/input
    [ "$input_size" = 0 ] || dd bs="$input_size" count=1 iflag=fullblock of=/run/input 2>/dev/null
    sh -e /run/script </run/input >/run/output 2>/run/errors
    status=$?
    printf '\n@@done:%d:%s:%s\n' $status "$(base64 -w 0 /run/output)" "$(base64 -w 0 /run/errors)"
done
