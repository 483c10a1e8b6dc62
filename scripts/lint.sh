# shellcheck shell=bash
# The linters and formatters. Their settings are in .clang-format, .clang-tidy, .flake8, pyproject.toml and web/.

LINTERS=(clang-format shellcheck black flake8 mypy tsc eslint clang-tidy)
FORMATTED=('*.c' '*.h' '*.cpp' 'web/*.js' 'web/*.ts')
SHELL_SCRIPTS=(dev .ci/run '*.sh' '*.bash' scripts/unpack-debian scripts/opcontrol examples/service/S90wisprof)

# on_files PATTERN... -- COMMAND...: runs the command on the project's files that match, committed or not.
on_files() {
    local file patterns=()
    while [[ $1 != -- ]]; do
        patterns+=("$1")
        shift
    done
    shift
    git ls-files --cached --others --exclude-standard -- "${patterns[@]}" | while read -r file; do
        [[ ! -e $file ]] || printf '%s\0' "$file"
    done | xargs --null --no-run-if-empty "$@"
}

run_linter() {
    case $1 in
    clang-format) on_files "${FORMATTED[@]}" -- clang-format --dry-run --Werror ;;
    clang-tidy)
        configure_in build/lint -DBUILD_TESTING=ON &&
            on_files '*.c' '*.cpp' ':!module' -- --max-procs "$(nproc)" --max-args 2 clang-tidy --quiet -p build/lint 2>&1 |
            sed '/^[0-9]* warnings\? generated\.$/d'
        ;;
    shellcheck) on_files "${SHELL_SCRIPTS[@]}" -- shellcheck --external-sources ;;
    black) on_files '*.py' -- "$PYTHON" -m black --quiet --check --diff ;;
    flake8) on_files '*.py' -- "$PYTHON" -m flake8 ;;
    mypy) on_files '*.py' ':!tests' -- "$PYTHON" -m mypy --no-error-summary ;;
    tsc) tsc --project web ;;
    # Debian's eslint needs Debian's modules, which another build of node does not look for.
    eslint) NODE_PATH=/usr/share/nodejs eslint --format unix web ;;
    *)
        echo "dev: there is no linter '$1'; choose from: ${LINTERS[*]}" >&2
        exit 2
        ;;
    esac
}

# lint [LINTER...]: runs them all, even after one has failed.
lint() {
    local linter failed=()
    (($#)) || set -- "${LINTERS[@]}"
    for linter in "$@"; do
        run_linter "$linter" || failed+=("$linter")
    done
    if ((${#failed[@]})); then
        echo "dev: lint failed: ${failed[*]}" >&2
        return 1
    fi
}

format_sources() {
    on_files "${FORMATTED[@]}" -- clang-format -i
    on_files '*.py' -- "$PYTHON" -m black --quiet
}
