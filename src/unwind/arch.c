#include "unwind/arch.h"

const struct wisp_unwind_arch *wisp_unwind_arch_of(const struct wisp_arch *arch)
{
    static const struct wisp_unwind_arch *const unwinders[] = {&wisp_unwind_x86_64, &wisp_unwind_arm64,
                                                               &wisp_unwind_arm};
    for (size_t i = 0; i < WISP_COUNT_OF(unwinders); i++)
        if (unwinders[i]->arch == arch)
            return unwinders[i];
    return NULL;
}
