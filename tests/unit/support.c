#include "support.h"

#include "base/system.h"

/* splitmix64 */
uint64_t random_next(uint64_t *seed)
{
    uint64_t value = *seed += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

uint32_t random_below(uint64_t *seed, size_t limit)
{
    return limit ? (uint32_t)(random_next(seed) % limit) : 0;
}

uint64_t random_number(uint64_t *seed)
{
    unsigned shift = random_below(seed, 64);
    return random_next(seed) >> shift;
}

void mutate(uint64_t *seed, uint8_t *bytes, size_t size)
{
    static const uint8_t extremes[] = {0, 1, 0x7f, 0x80, 0xff};
    for (uint32_t left = 1 + random_below(seed, 6); left > 0; left--) {
        size_t at = random_below(seed, size);
        size_t length = random_below(seed, 4) ? 1 : WISP_MIN(8, size - at);
        int value = random_below(seed, 2) ? extremes[random_below(seed, sizeof(extremes))] : (uint8_t)random_next(seed);
        memset(bytes + at, value, length);
    }
}

void store_number(uint8_t *at, uint64_t value, size_t width, bool big_endian)
{
    for (size_t i = 0; i < width; i++)
        at[big_endian ? width - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

void put_number(struct wisp_buffer *out, uint64_t value, size_t width, bool big_endian)
{
    store_number(MUST(wisp_buffer_extend(out, width)), value, width, big_endian);
}

void put_all(struct wisp_buffer *out, struct wisp_bytes bytes)
{
    wisp_put_bytes(out, bytes.data, bytes.size);
}

void put_text(struct wisp_buffer *out, const char *text)
{
    wisp_put_bytes(out, text, strlen(text) + 1);
}

int file_holding(struct wisp_bytes bytes)
{
    WISP_SCOPED_STREAM *file = MUST(tmpfile());
    int fd = dup(fileno(file));
    assert_true(wisp_write_fully(fd, bytes.data, bytes.size));
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    return fd;
}

struct wisp_buffer take_contents(int fd)
{
    struct wisp_buffer contents = {0};
    off_t size = lseek(fd, 0, SEEK_END);
    assert_true(size > 0);
    assert_true(wisp_read_at(fd, 0, MUST(wisp_buffer_extend(&contents, (size_t)size)), (size_t)size));
    close(fd);
    return contents;
}

FILE *capture_start(struct capture *capture)
{
    capture->out = MUST(open_memstream(&capture->text, &capture->size));
    return capture->out;
}

const char *capture_end(struct capture *capture)
{
    static char *latest;
    assert_int_equal(fclose(capture->out), 0);
    free(latest);
    latest = capture->text;
    return latest;
}
