/* What every unit test uses: cmocka, seeded random numbers, bytes of either order, and temporary files. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/cursor.h"

#define TEST(name) static void name(void **unused __attribute__((unused)))

/* The bytes of a string literal, without its NUL. */
#define BYTES(literal) ((struct wisp_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

#define assert_contains(text, part)                      \
    do {                                                 \
        if (!strstr(text, part))                         \
            fail_msg("'%s' is not in '%s'", part, text); \
    } while (0)

/* Fails the test on NULL, in a way that static analysis understands. */
#define MUST(pointer)                          \
    ({                                         \
        __typeof__(pointer) must_ = (pointer); \
        assert_non_null(must_);                \
        if (!must_)                            \
            abort();                           \
        must_;                                 \
    })

/* The same sequence on every machine. */
uint64_t random_next(uint64_t *seed);
uint32_t random_below(uint64_t *seed, size_t limit);
/* Of any magnitude, so that every length of an encoding comes up. */
uint64_t random_number(uint64_t *seed);
/* Overwrites a few of the bytes, often with extreme values. */
void mutate(uint64_t *seed, uint8_t *bytes, size_t size);

void store_number(uint8_t *at, uint64_t value, size_t width, bool big_endian);
void put_number(struct wisp_buffer *out, uint64_t value, size_t width, bool big_endian);
void put_all(struct wisp_buffer *out, struct wisp_bytes bytes);
void put_text(struct wisp_buffer *out, const char *text);

static inline struct wisp_bytes bytes_of(const struct wisp_buffer *buffer)
{
    return (struct wisp_bytes){buffer->data, buffer->size};
}

/* An unnamed file that holds the bytes, open at its start. */
int file_holding(struct wisp_bytes bytes);
/* Reads a whole file from its start, and closes it. */
struct wisp_buffer take_contents(int fd);

/* Collects what is printed to `out`. The text lasts until the next capture ends. */
struct capture {
    FILE *out;
    char *text;
    size_t size;
};

FILE *capture_start(struct capture *capture);
const char *capture_end(struct capture *capture);
