/*
 * many_samples SAMPLES THREADS FUNCTIONS START SIZE SKEWED: writes perf.data's records for that many samples, in the
 * layout of tests/support/perf_file.py. The functions lie from START, SIZE bytes apart. Each calls ten that follow it,
 * as in a heap. If SKEWED is 1, the Nth function from the last has an Nth of the last one's samples; else all have the
 * same.
 */
#include <linux/perf_event.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PID = 77,
    CALLEES = 10,
    CALL_SIZE = 5,
    MOST_FRAMES = 16,
    SAMPLES_A_ROUND = 10000,
    FINISHED_ROUND = 68,
    PERIOD = 100000
};

struct sample {
    struct perf_event_header header;
    uint64_t event, ip;
    uint32_t pid, tid;
    uint64_t time, period, count, frames[MOST_FRAMES];
};

int main(int count, char **arguments)
{
    if (count != 7)
        return EXIT_FAILURE;
    uint64_t samples = strtoull(arguments[1], NULL, 0), threads = strtoull(arguments[2], NULL, 0);
    uint64_t functions = strtoull(arguments[3], NULL, 0), start = strtoull(arguments[4], NULL, 0);
    uint64_t size = strtoull(arguments[5], NULL, 0);
    unsigned short seed[3] = {0};

    for (uint64_t i = 1; i <= samples; i++) {
        double chance = erand48(seed);
        uint64_t function = *arguments[6] == '1' ? functions - (uint64_t)pow((double)functions + 1, chance)
                                                 : (uint64_t)(chance * (double)functions);
        struct sample sample = {.event = 1, .ip = start + function * size, .pid = PID, .period = PERIOD};
        sample.tid = (uint32_t)(PID + i % threads);
        sample.time = i * PERIOD;
        sample.frames[sample.count++] = (uint64_t)PERF_CONTEXT_USER;
        sample.frames[sample.count++] = sample.ip;
        while (function > 0) {
            function = (function - 1) / CALLEES;
            sample.frames[sample.count++] = start + function * size + CALL_SIZE;
        }
        size_t used = sizeof(sample) - (MOST_FRAMES - sample.count) * sizeof(uint64_t);
        sample.header = (struct perf_event_header){PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, (uint16_t)used};
        fwrite(&sample, used, 1, stdout);
        if (i % SAMPLES_A_ROUND == 0)
            fwrite(&(struct perf_event_header){FINISHED_ROUND, 0, sizeof(sample.header)}, sizeof(sample.header), 1,
                   stdout);
    }
    return fclose(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
