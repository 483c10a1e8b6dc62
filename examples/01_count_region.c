/* Counts cycles and event 0x57 in a loop. Build: cc 01_count_region.c $(pkg-config --cflags --libs wisprof) */
#include <stdio.h>
#include <wisprof/counters.h>

int main(void)
{
    wisp_counters *counters = wisp_counters_open("cycles,r57");
    wisp_counters_start(counters);
    for (volatile int i = 0; i < 1000; i++)
        continue;
    wisp_counters_stop(counters);
    for (uint64_t i = 0, value = 0; i < 2; i++)
        if (wisp_counters_value(counters, i, &value) == WISP_COUNTED)
            printf("%s: %llu\n", wisp_counters_name(counters, i), (unsigned long long)value);
        else
            puts(wisp_counters_explain(counters, i));
    wisp_counters_close(counters);
}
