# Sourced by the scripts beside it.

# Prints a command as a heading, and runs it.
step() {
    printf '\n== %s\n' "$*"
    "$@"
}
