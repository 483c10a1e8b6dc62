#include "source/perf_ring.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/text.h"

#define SMALLEST_USEFUL_RING (16 * WISP_KIB)

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* False with errno. */
static bool open_ring(struct wisp_ring *ring, const struct wisp_perf_plan *plan)
{
    struct perf_event_attr attributes = wisp_perf_ring_attributes(plan);
    ring->fd = wisp_perf_open(&attributes, WISP_THIS_THREAD, (int)ring->cpu);
    if (ring->fd < 0)
        return false;
    void *memory = mmap(NULL, page_size() + plan->ring_size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
    if (memory == MAP_FAILED)
        return false;
    ring->control = memory;
    ring->data = (const uint8_t *)memory + page_size();
    ring->size = plan->ring_size;
    return true;
}

static void close_ring(struct wisp_ring *ring)
{
    if (ring->control)
        munmap(ring->control, page_size() + ring->size);
    wisp_drop_fd(&ring->fd);
}

static bool open_all(struct wisp_rings *rings, const struct wisp_perf_plan *plan, const struct wisp_cpu_set *cpus)
{
    struct wisp_cpu_set online;
    wisp_cpu_set_online(&online);
    for (unsigned cpu = 0; cpu < WISP_MAX_CPUS; cpu++) {
        if (!wisp_cpu_set_has(cpus, cpu))
            continue;
        struct wisp_ring ring = {.fd = -1, .cpu = cpu, .was_offline = !wisp_cpu_set_has(&online, cpu)};
        if (open_ring(&ring, plan) && WISP_PUSH(rings, ring))
            continue;
        bool can_do_without = ring.fd < 0 && ring.was_offline;
        close_ring(&ring);
        if (!can_do_without)
            return false;
    }
    return true;
}

bool wisp_rings_open(struct wisp_rings *rings, struct wisp_perf_plan *plan, const struct wisp_cpu_set *cpus,
                     struct wisp_error *error)
{
    while (!open_all(rings, plan, cpus)) {
        int cause = errno;
        if (cause != EPERM && cause != ENOMEM)
            return wisp_fail_errno(error, "cannot set up the sample buffers");
        if (plan->ring_size <= WISP_MAX(SMALLEST_USEFUL_RING, page_size())) {
            wisp_finding_init(&error->finding, WISP_NOT_PERMITTED,
                              "not even %s for each CPU's sample buffer can be locked in memory",
                              wisp_format_size(plan->ring_size).text);
            wisp_finding_set_fix(&error->finding,
                                 "end your other profilers, or raise ulimit -l or kernel.perf_event_mlock_kb");
            return false;
        }
        wisp_rings_close(rings);
        plan->ring_size /= 2;
    }
    wisp_perf_plan_gears(plan);
    return true;
}

void wisp_rings_close(struct wisp_rings *rings)
{
    WISP_FOR_EACH (ring, rings)
        close_ring(ring);
    WISP_FREE_VECTOR(rings);
}

/* Positions wrap at 2^32, as they do in a 32-bit kernel; a ring's size divides that. */
static void copy_out(const struct wisp_ring *ring, uint32_t position, void *bytes, size_t size)
{
    size_t start = position & (ring->size - 1);
    size_t before_wrap = WISP_MIN(size, ring->size - start);
    memcpy(bytes, ring->data + start, before_wrap);
    memcpy((uint8_t *)bytes + before_wrap, ring->data, size - before_wrap);
}

/* A copy that ends at the top of the address space can have any length, so records are not always aligned. */
static uint64_t word_at(const struct wisp_ring *ring, uint32_t position)
{
    uint64_t word = 0;
    copy_out(ring, position, &word, sizeof(word));
    return word;
}

/* Where, in a sample, the size of its stack copy stands. */
static uint32_t find_copy(const struct wisp_ring *ring, const struct wisp_perf_layout *layout, uint32_t record)
{
    const uint32_t word = sizeof(uint64_t);
    uint32_t offset = (uint32_t)wisp_perf_sample_fixed_size(layout);
    offset += word * (1 + (uint32_t)word_at(ring, record + offset));
    if (layout->sample_type & PERF_SAMPLE_RAW) {
        uint32_t size = 0;
        copy_out(ring, record + offset, &size, sizeof(size));
        offset += (uint32_t)sizeof(size) + size;
    }
    bool has_registers = word_at(ring, record + offset) != PERF_SAMPLE_REGS_ABI_NONE;
    return offset + word * (1 + (has_registers ? (uint32_t)__builtin_popcountll(layout->kernel_arch->perf_mask) : 0));
}

/* A sample ends with the copy's size, the copy, and how much of it is used. False if there is nothing to cut. */
static bool read_shortened(const struct wisp_ring *ring, const struct wisp_perf_layout *layout, uint32_t record,
                           struct perf_event_header header, struct wisp_buffer *out)
{
    const size_t word = sizeof(uint64_t);
    size_t size_offset = find_copy(ring, layout, record);
    uint64_t size = word_at(ring, record + (uint32_t)size_offset);
    uint64_t used = word_at(ring, record + header.size - (uint32_t)word);
    if (size_offset + size + 2 * word != header.size || used >= size)
        return false;

    size = WISP_MAX((used + word - 1) / word * word, word);
    header.size = (uint16_t)(size_offset + size + 2 * word);
    uint8_t *bytes = wisp_buffer_extend(out, header.size);
    if (bytes) {
        copy_out(ring, record, bytes, header.size - word);
        memcpy(bytes, &header, sizeof(header));
        memcpy(bytes + size_offset, &size, word);
        memcpy(bytes + header.size - word, &used, word);
    }
    return true;
}

struct wisp_bytes wisp_ring_read(struct wisp_ring *ring, const struct wisp_perf_layout *layout, struct wisp_buffer *out)
{
    volatile struct perf_event_mmap_page *control = ring->control;
    /* On a 32-bit machine the halves are read apart. Only the low one matters, and the kernel wraps the rest alike. */
    uint64_t head = control->data_head;
    atomic_thread_fence(memory_order_acquire);
    uint32_t tail = (uint32_t)control->data_tail;
    uint32_t waiting = (uint32_t)head - tail;
    ring->brought_exec = false;
    if (waiting == 0)
        return (struct wisp_bytes){0};

    size_t largest = 0;
    size_t short_from = 0;
    size_t short_to = 0;
    for (uint32_t done = 0; done < waiting;) {
        struct perf_event_header header;
        copy_out(ring, tail + done, &header, sizeof(header));
        if (header.size < sizeof(header) || header.size > waiting - done)
            break;
        bool has_copy = header.type == PERF_RECORD_SAMPLE && (layout->sample_type & PERF_SAMPLE_STACK_USER);
        size_t from = out->size;
        if (has_copy && read_shortened(ring, layout, tail + done, header, out)) {
            short_from = from;
            short_to = out->size;
        } else {
            void *bytes = wisp_buffer_extend(out, header.size);
            if (bytes)
                copy_out(ring, tail + done, bytes, header.size);
        }
        ring->brought_exec |= header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC);
        largest = WISP_MAX(largest, header.size);
        done += header.size;
    }
    ring->may_hide_loss = (uint32_t)control->data_head - tail + 2 * largest >= ring->size;
    atomic_thread_fence(memory_order_seq_cst);
    control->data_tail = head;
    return short_to > short_from ? (struct wisp_bytes){out->data + short_from, short_to - short_from}
                                 : (struct wisp_bytes){0};
}

void wisp_ring_reveal_loss(struct wisp_ring *ring)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(ring->cpu, &only);
    char name[WISP_TASK_NAME_SIZE] = {0};
    if (sched_setaffinity(0, sizeof(only), &only) != 0 || prctl(PR_GET_NAME, name) != 0)
        return;
    /* Setting this thread's name is the cheapest way to cause a record. */
    ioctl(ring->fd, PERF_EVENT_IOC_ENABLE, 0);
    prctl(PR_SET_NAME, name);
    ioctl(ring->fd, PERF_EVENT_IOC_DISABLE, 0);
}
