# shellcheck shell=bash
# Completion for wisprof. Commands and options come from its help, so they are those of the installed version.

# _wisprof_values COMMAND OPTION
_wisprof_values() {
    case "$1 $2" in
    *" --stacks") echo auto fp raw none ;;
    *" --source") echo pmu clock pmu-polled oprofilefs ptrace ;;
    *" --format") echo html svg folded pprof speedscope callgrind gmon perf-script ;;
    "diff --by") echo function line image ;;
    *" --by") echo function line image thread process cpu device ;;
    *" --state") echo running runnable blocked ;;
    *" --clock") echo start kernel monotonic journal ;;
    *" --judge") echo time share auto ;;
    *" --device-from") echo host file folder ;;
    "top --sort") echo self total name ;;
    esac
}

# With no reply, bash completes the names of files.
_wisprof() {
    local program=${1/#\~\//$HOME/} word=$2 before=$3 choices
    # bash makes a word of the = in --by=thread.
    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word != = ]] || word=
    if ((COMP_CWORD == 1)) || [[ $COMP_CWORD == 2 && $before == help ]]; then
        choices="--help --version $("$program" --help | sed -n -e '/^  op/p' -e 's/^  \([a-z]*\) .*/\1/p')"
    elif [[ $before == -- ]]; then
        choices=$(compgen -c -- "$word")
    elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        choices=
    elif [[ $word == -* ]]; then
        choices=$("$program" help "${COMP_WORDS[1]}" 2>&1 | sed -n 's/^ *\(-.[,/] *\)\{0,1\}\(--[a-z][a-z-]*\).*/\2/p')
    else
        choices=$(_wisprof_values "${COMP_WORDS[1]}" "$before")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word" | sort -u)
}

complete -o default -F _wisprof wisprof
