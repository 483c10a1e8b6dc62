# shellcheck shell=bash
# Drives the targets of tests/fuzz with libFuzzer.

FUZZ=build/fuzz
FUZZ_SECONDS=${WISPROF_FUZZ_SECONDS:-600}
# An input that needs more than this is a fault.
FUZZ_LIMITS=(-timeout=20 -rss_limit_mb=2048 -malloc_limit_mb=512)
# LeakSanitizer 14 would crash on libraries that were loaded later.
FUZZ_SANITIZER=intercept_tls_get_addr=0

# fuzz [TARGET...]: each until its first fault, whose input stays in build/fuzz/faults. The corpus grows from run to run.
fuzz() {
    local target status=0
    configure_in "$FUZZ" -DCMAKE_C_COMPILER=clang -DWISPROF_SANITIZE=ON -DWISPROF_FUZZ=ON -DBUILD_TESTING=ON \
        -DWISPROF_LIBRARY=OFF
    cmake --build "$FUZZ" --parallel "$(nproc)" --target fuzzer
    PYTHONPATH=tests "$PYTHON" -m support.fuzz_seeds "$FUZZ/corpus"
    mkdir -p "$FUZZ/faults"
    (($#)) || set -- "$FUZZ"/corpus/*
    for target in "${@##*/}"; do
        ASAN_OPTIONS=$FUZZ_SANITIZER WISPROF_FUZZ_TARGET=$target \
            "$FUZZ/tests/fuzz/fuzzer" "${FUZZ_LIMITS[@]}" -max_total_time="$FUZZ_SECONDS" \
            -close_fd_mask=3 -artifact_prefix="$FUZZ/faults/$target-" "$FUZZ/corpus/$target" 2>"$FUZZ/$target.log" || status=1
        echo "$target: $(grep -E '^(Done|SUMMARY)' "$FUZZ/$target.log")"
    done
    return $status
}
