# shellcheck shell=bash
# Completion for wisprof. Commands and options come from its help, so they are those of the installed version.

_wisprof_values() {
    case $1 in
    --stacks) echo auto fp raw none ;;
    --source) echo pmu clock pmu-polled oprofilefs ptrace ;;
    --format) echo html svg folded pprof speedscope callgrind gmon perf-script ;;
    --by) echo function line image thread process cpu device ;;
    --state) echo running runnable blocked ;;
    --clock) echo start kernel monotonic journal ;;
    esac
}

# With no reply, bash completes the names of files.
_wisprof() {
    local program=$1 word=$2 before=$3 choices
    if ((COMP_CWORD == 1)); then
        choices="--help --version $("$program" --help | sed -n -e '/^  op/p' -e 's/^  \([a-z]*\) .*/\1/p')"
    elif [[ $before == -- ]]; then
        choices=$(compgen -c -- "$word")
    elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        choices=
    elif [[ $word == -* ]]; then
        choices=$("$program" help "${COMP_WORDS[1]}" 2>&1 | sed -n 's/^ *\(-.[,/] *\)\{0,1\}\(--[a-z][a-z-]*\).*/\2/p')
    else
        choices=$(_wisprof_values "$before")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word" | sort -u)
}

complete -o default -F _wisprof wisprof
