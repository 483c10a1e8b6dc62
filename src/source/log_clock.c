/* perf_event stamps its records with that clock unless it is told otherwise, so this causes one and looks at it. */
#include "source/log_clock.h"

#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/system.h"
#include "pmu/open.h"
#include "source/perf_record.h"
#include "target/proc.h"

enum {
    RING_PAGES = 2
};

bool wisp_measure_log_clock(uint64_t *offset)
{
    const struct wisp_event clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK};
    struct perf_event_attr attributes = wisp_perf_attributes(&clock, false);
    attributes.disabled = false;
    attributes.comm = attributes.sample_id_all = true;
    attributes.sample_type = PERF_SAMPLE_TIME;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    WISP_SCOPED_FD fd = wisp_perf_open(&attributes, WISP_THIS_THREAD, WISP_ANY_CPU);
    uint8_t *ring = mmap(NULL, RING_PAGES * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        return false;

    char name[WISP_TASK_NAME_SIZE] = {0};
    prctl(PR_GET_NAME, name);
    uint64_t before = wisp_now();
    prctl(PR_SET_NAME, name);
    uint64_t middle = before + (wisp_now() - before) / 2;

    const struct wisp_perf_layout layout = {
        .sample_type = PERF_SAMPLE_TIME, .sample_id_all = true, .big_endian = WISP_HOST_IS_BIG_ENDIAN};
    struct perf_event_header header;
    memcpy(&header, ring + page, sizeof(header));
    uint64_t stamp = wisp_perf_record_time(&layout, (struct wisp_bytes){ring + page, header.size});
    munmap(ring, RING_PAGES * page);
    *offset = stamp - middle;
    return stamp != 0;
}
