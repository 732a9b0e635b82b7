#!/bin/sh
# shellcheck source-path=SCRIPTDIR
. ./duration.sh

failures=0
expect() {
    actual=$(format_duration "$1")
    if [ "$actual" = "$2" ]; then
        echo "ok    $1 is $2"
    else
        echo "FAIL  $1 should be $2, not $actual"
        failures=$((failures + 1))
    fi
}

expect 59 0:00:59
expect 754 0:12:34
expect 3725 1:02:05
[ "$failures" -eq 0 ]
