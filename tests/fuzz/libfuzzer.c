/* The entry for libFuzzer. WISPROF_FUZZ_TARGET names the target. */
#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static fuzz_target *target;
    if (!target)
        target = start_target(getenv("WISPROF_FUZZ_TARGET"));
    target((struct wisp_bytes){data, size});
    return 0;
}
