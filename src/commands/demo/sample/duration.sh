# shellcheck shell=sh

# format_duration SECONDS prints a length of time as H:MM:SS.
format_duration() {
    hours=$(($1 / 3600))
    minutes=$(($1 / 60))
    seconds=$(($1 % 60))
    printf '%d:%02d:%d\n' "$hours" "$minutes" "$seconds"
}
