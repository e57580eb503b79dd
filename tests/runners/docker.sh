#!/bin/sh
# Stands in for the `docker` that Beam calls on a worker machine. A container is a process of ~/bin/boot.
for last; do :; done
case "$1" in
run)
    while [ "${1#--id=}" = "$1" ]; do shift; done
    boot "$@" >>"$HOME/containers.log" 2>&1 </dev/null &
    printf '%064x\n' $!
    ;;
inspect) kill -0 $((0x$last)) 2>/dev/null && echo true || echo false ;;
logs) tail -n 30 "$HOME/containers.log" ;;
kill) kill -9 $((0x$last)) ;;
esac
