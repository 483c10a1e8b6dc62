#include "source/stored_file.h"

#include "base/cursor.h"
#include "base/system.h"
#include "image/file.h"

#define MAGIC "DAE\n"
#define MAX_FILE_SIZE (1024 * WISP_MIB)
#define MIN_MEGAHERTZ 1.0
#define MAX_MEGAHERTZ 1e6

enum {
    MAGIC_SIZE = 4,
    FORMAT_OFFSET = 4,
    CPU_TYPE_OFFSET = 8,
    EVENT_OFFSET = 12,
    MASK_OFFSET = 16,
    PERIOD_OFFSET = 20,
    IS_KERNEL_OFFSET = 24,
    DESCRIPTOR_SIZE = 32,
    NODE_SIZE = 16,
    BUCKET_SIZE = 4,
    LEAST_CAPACITY = 128,
};

/* The header's mtime follows the speed, and the callee's kernel flag follows that. */
struct layout {
    uint8_t format, header_size, speed_offset, mtime_size, anonymous_offset;
};

/* Each format has one size where 64-bit numbers are aligned, and another where they are not (i386, ARM OABI). */
static const struct layout layouts[] = {
    {WISP_STORED_FORMAT_0_9_7, 88, 32, 4, 64}, {WISP_STORED_FORMAT_0_9_7, 76, 28, 4, 56},
    {WISP_STORED_FORMAT_0_9_9, 88, 32, 8, 64}, {WISP_STORED_FORMAT_0_9_9, 80, 28, 8, 60},
    {WISP_STORED_FORMAT_1_0, 72, 32, 8, 56},   {WISP_STORED_FORMAT_1_0, 64, 28, 8, 48},
};

static uint64_t number_at(struct wisp_cursor file, size_t offset, size_t width)
{
    wisp_seek(&file, offset);
    return wisp_take(&file, width);
}

static uint32_t word_at(struct wisp_cursor file, size_t offset)
{
    return (uint32_t)number_at(file, offset, sizeof(uint32_t));
}

static bool has_known_format(struct wisp_cursor file)
{
    uint32_t format = word_at(file, FORMAT_OFFSET);
    return format >= WISP_STORED_FORMAT_0_9_7 && format <= WISP_STORED_FORMAT_1_0;
}

static const struct layout *find_layout(struct wisp_cursor file)
{
    for (const struct layout *layout = layouts; layout < layouts + WISP_COUNT_OF(layouts); layout++) {
        uint64_t capacity = word_at(file, layout->header_size);
        uint64_t used = word_at(file, layout->header_size + sizeof(uint32_t));
        if (layout->format == word_at(file, FORMAT_OFFSET) && capacity > 0 && used <= capacity &&
            file.size == layout->header_size + DESCRIPTOR_SIZE + capacity * (NODE_SIZE + BUCKET_SIZE))
            return layout;
    }
    return NULL;
}

static double plausible_speed(uint64_t bits)
{
    double speed = 0;
    memcpy(&speed, &bits, sizeof(speed));
    return speed >= MIN_MEGAHERTZ && speed <= MAX_MEGAHERTZ ? speed : 0;
}

/* Format 0x11 has a time_t, and one length for both its widths. Two flags follow the narrow one; the second is 0. */
static size_t mtime_size(struct wisp_cursor file, const struct layout *layout, size_t offset)
{
    bool may_be_wide = layout->speed_offset % sizeof(uint64_t) == 0;
    bool looks_wide = word_at(file, offset + sizeof(uint32_t)) > 1 || word_at(file, offset + sizeof(uint64_t)) != 0;
    return may_be_wide && looks_wide ? sizeof(uint64_t) : layout->mtime_size;
}

static struct wisp_stored_header read_header(struct wisp_cursor file, const struct layout *layout)
{
    size_t mtime_offset = layout->speed_offset + sizeof(double);
    size_t width = mtime_size(file, layout, mtime_offset);
    uint64_t speed = number_at(file, layout->speed_offset, sizeof(double));
    uint64_t swapped_speed = speed << 32 | speed >> 32; /* as ARM OABI stores a double */
    return (struct wisp_stored_header){
        .format = layout->format,
        .cpu_type = word_at(file, CPU_TYPE_OFFSET),
        .event_code = word_at(file, EVENT_OFFSET),
        .unit_mask = word_at(file, MASK_OFFSET),
        .period = word_at(file, PERIOD_OFFSET),
        .is_kernel = word_at(file, IS_KERNEL_OFFSET) != 0,
        .callee_is_kernel = word_at(file, mtime_offset + width) != 0,
        .megahertz = plausible_speed(plausible_speed(speed) > 0 ? speed : swapped_speed),
        .mtime = number_at(file, mtime_offset, width),
        .anonymous_start = number_at(file, layout->anonymous_offset, sizeof(uint64_t)),
        .callee_anonymous_start = number_at(file, layout->anonymous_offset + sizeof(uint64_t), sizeof(uint64_t)),
    };
}

/* The first node is never used, and the hash chains only speed up writing. */
static bool read_nodes(struct wisp_cursor file, const struct layout *layout, wisp_stored_counts *counts)
{
    uint32_t used = word_at(file, layout->header_size + sizeof(uint32_t));
    if (!WISP_RESERVE(counts, counts->count + used))
        return false;
    wisp_seek(&file, (uint64_t)layout->header_size + DESCRIPTOR_SIZE + NODE_SIZE);
    for (uint32_t node = 1; node < used; node++) {
        uint64_t key = wisp_take_u64(&file);
        uint32_t count = wisp_take_u32(&file);
        wisp_skip(&file, sizeof(uint32_t));
        if (count > 0)
            counts->items[counts->count++] = (struct wisp_stored_count){key, count};
    }
    return true;
}

bool wisp_stored_read(const char *path, struct wisp_stored_header *header, wisp_stored_counts *counts,
                      struct wisp_error *error)
{
    /* Not through wisp_file, which refuses a file that changes: a running oprofiled still counts in this one. */
    struct wisp_file opened = WISP_NO_FILE;
    if (!wisp_file_open(&opened, path))
        return wisp_fail_errno(error, "cannot read %s", path);
    if (opened.size > MAX_FILE_SIZE) {
        wisp_file_close(&opened);
        return wisp_fail(error, "a sample file is larger than 1 GiB: %s", path);
    }
    size_t size = (size_t)opened.size;
    WISP_SCOPED_MEMORY uint8_t *bytes = malloc(size + 1);
    bool was_read = bytes && wisp_read_at(opened.fd, 0, bytes, size);
    wisp_file_close(&opened);
    if (!was_read)
        return wisp_fail_errno(error, "cannot read %s", path);

    if (size < MAGIC_SIZE || memcmp(bytes, MAGIC, MAGIC_SIZE) != 0)
        return wisp_fail(error, "Invalid sample file, bad magic number: %s", path);
    struct wisp_cursor file = wisp_cursor_over((struct wisp_bytes){bytes, size}, false);
    file.big_endian = !has_known_format(file);
    if (!has_known_format(file))
        return wisp_fail(error, "a sample file is in none of the formats 0x11, 0x12 and 0x13: %s", path);
    const struct layout *layout = find_layout(file);
    if (!layout)
        return wisp_fail(error, "a sample file is cut short or damaged: %s", path);
    *header = read_header(file, layout);
    return read_nodes(file, layout, counts) || wisp_fail_memory(error);
}

static void pad_to(struct wisp_buffer *file, size_t size)
{
    while (!file->failed && file->size < size)
        wisp_put_fixed(file, 0, 1);
}

static void encode_header(struct wisp_buffer *file, const struct wisp_stored_header *header)
{
    const struct layout *layout = layouts;
    while (layout->format != header->format)
        layout++;
    const uint32_t words[] = {header->format,    header->cpu_type, header->event_code,
                              header->unit_mask, header->period,   header->is_kernel};
    uint64_t speed = 0;
    memcpy(&speed, &header->megahertz, sizeof(speed));
    wisp_put_bytes(file, MAGIC, MAGIC_SIZE);
    for (size_t i = 0; i < WISP_COUNT_OF(words); i++)
        wisp_put_fixed(file, words[i], sizeof(uint32_t));
    pad_to(file, layout->speed_offset);
    wisp_put_fixed(file, speed, sizeof(speed));
    wisp_put_fixed(file, header->mtime, sizeof(uint64_t));
    wisp_put_fixed(file, header->callee_is_kernel, sizeof(uint32_t));
    pad_to(file, layout->anonymous_offset);
    wisp_put_fixed(file, header->anonymous_start, sizeof(uint64_t));
    wisp_put_fixed(file, header->callee_anonymous_start, sizeof(uint64_t));
    pad_to(file, layout->header_size);
}

static size_t bucket_of(uint64_t key, size_t capacity)
{
    uint32_t folded = (uint32_t)(key >> 32 ^ key);
    return (folded ^ folded >> 8) & (capacity - 1);
}

void wisp_stored_encode(struct wisp_buffer *file, const struct wisp_stored_header *header,
                        const wisp_stored_counts *counts)
{
    size_t capacity = LEAST_CAPACITY;
    while (capacity <= counts->count)
        capacity *= 2;
    WISP_SCOPED_MEMORY uint32_t *chains = calloc(capacity, sizeof(*chains));
    if (!chains) {
        file->failed = true;
        return;
    }
    encode_header(file, header);
    size_t nodes = file->size + DESCRIPTOR_SIZE;
    wisp_put_fixed(file, capacity, sizeof(uint32_t));
    wisp_put_fixed(file, counts->count + 1, sizeof(uint32_t));
    pad_to(file, nodes + NODE_SIZE);
    for (uint32_t i = 0; i < counts->count; i++) {
        uint32_t *chain = &chains[bucket_of(counts->items[i].key, capacity)];
        wisp_put_fixed(file, counts->items[i].key, sizeof(uint64_t));
        wisp_put_fixed(file, counts->items[i].count, sizeof(uint32_t));
        wisp_put_fixed(file, *chain, sizeof(uint32_t));
        *chain = i + 1;
    }
    pad_to(file, nodes + capacity * NODE_SIZE);
    for (size_t i = 0; i < capacity; i++)
        wisp_put_fixed(file, chains[i], BUCKET_SIZE);
}

const char *wisp_stored_cpu_type(const struct wisp_stored_header *header)
{
    /* Release 1.0 renumbered them. 0 stands for no number. */
    static const struct {
        uint8_t before_1_0, since_1_0;
        const char *name;
    } types[] = {
        {4, 4, "timer"},
        {18, 10, "arm/xscale1"},
        {19, 11, "arm/xscale2"},
        {46, 36, "arm/mpcore"},
        {47, 37, "arm/armv6"},
        {51, 40, "arm/armv7"},
        {60, 48, "arm/armv7-ca9"},
        {67, 55, "arm/armv7-scorpion"},
        {68, 56, "arm/armv7-scorpionmp"},
        {76, 64, "arm/armv7-ca5"},
        {77, 65, "arm/armv7-ca7"},
        {78, 66, "arm/armv7-ca15"},
        {0, 75, "arm/armv7-krait"},
        {0, 76, "arm/armv8-xgene"},
        {0, 78, "arm/armv8-ca57"},
        {0, 79, "arm/armv8-ca53"},
        {0, 84, "arm/armv7-ca17"},
        {0, 87, "arm/armv8-thunderx2"},
        {40, 32, "i386/core_2"},
        {52, 41, "i386/arch_perfmon"},
        {56, 44, "i386/core_i7"},
        {57, 45, "i386/atom"},
        {59, 47, "i386/nehalem"},
        {66, 54, "i386/westmere"},
        {69, 57, "i386/sandybridge"},
        {75, 63, "i386/ivybridge"},
        {79, 67, "i386/haswell"},
        {0, 77, "i386/broadwell"},
        {0, 80, "i386/skylake"},
        {10, 6, "x86-64/hammer"},
        {44, 35, "x86-64/family10"},
        {65, 53, "x86-64/family15h"},
        {81, 69, "x86-64/generic"},
    };
    for (size_t i = 0; header->cpu_type && i < WISP_COUNT_OF(types); i++)
        if (header->cpu_type == (header->format == WISP_STORED_FORMAT_1_0 ? types[i].since_1_0 : types[i].before_1_0))
            return types[i].name;
    return NULL;
}
