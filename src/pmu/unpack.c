/* RFC 1951, for the one kind of block that gzip makes of text: that with codes of its own. */
#include "pmu/unpack.h"

#include <limits.h>

enum {
    GZIP_HEADER_SIZE = 10,
    BLOCK_WITH_OWN_CODES = 2,
    LONGEST_CODE = 15,
    END_OF_BLOCK = 256,
    FIRST_LENGTH_SYMBOL = 257,
    LONGEST_COPY_SYMBOL = 285,
    SHORTEST_COPY = 3,
    LONGEST_COPY = 258,
    MOST_SYMBOLS = 288 + 32,
    /* The symbols in which the lengths of the codes are themselves written. */
    REPEAT_LAST = 16,
    FEW_ZEROS,
    MANY_ZEROS,
    LENGTH_SYMBOLS
};

struct stream {
    struct wisp_bytes packed;
    size_t bit;
    char *out;
    size_t size, used;
    bool failed;
};

/* A canonical Huffman code: how many codes each length has, and the symbols in the order of their codes. */
struct code {
    uint16_t counts[LONGEST_CODE + 1], symbols[MOST_SYMBOLS];
};

static unsigned take_bits(struct stream *stream, unsigned count)
{
    unsigned value = 0;
    stream->failed |= stream->bit + count > stream->packed.size * CHAR_BIT;
    for (unsigned i = 0; i < count && !stream->failed; i++, stream->bit++)
        value |= ((unsigned)stream->packed.data[stream->bit / CHAR_BIT] >> stream->bit % CHAR_BIT & 1U) << i;
    return value;
}

static void make_code(struct code *code, const uint8_t *lengths, unsigned symbol_count)
{
    unsigned placed = 0;
    for (unsigned length = 1; length <= LONGEST_CODE; length++) {
        unsigned before = placed;
        for (unsigned symbol = 0; symbol < symbol_count; symbol++)
            if (lengths[symbol] == length)
                code->symbols[placed++] = (uint16_t)symbol;
        code->counts[length] = (uint16_t)(placed - before);
    }
}

static unsigned take_symbol(struct stream *stream, const struct code *code)
{
    const uint16_t *of_length = code->symbols;
    unsigned rank = 0; /* among the codes that are at least this long */
    for (unsigned length = 1; length <= LONGEST_CODE; of_length += code->counts[length++]) {
        rank = 2 * rank + take_bits(stream, 1);
        if (rank < code->counts[length])
            return of_length[rank];
        rank -= code->counts[length];
    }
    stream->failed = true;
    return 0;
}

static void take_codes(struct stream *stream, struct code *literals, struct code *distances)
{
    static const uint8_t order[LENGTH_SYMBOLS] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
    uint8_t lengths[MOST_SYMBOLS] = {0};
    unsigned literal_count = FIRST_LENGTH_SYMBOL + take_bits(stream, 5);
    unsigned distance_count = 1 + take_bits(stream, 5);
    for (unsigned i = 0, given = 4 + take_bits(stream, 4); i < given; i++)
        lengths[order[i]] = (uint8_t)take_bits(stream, 3);
    struct code of_lengths;
    make_code(&of_lengths, lengths, LENGTH_SYMBOLS);

    uint8_t length = 0;
    for (unsigned i = 0, left = 0; i < literal_count + distance_count; i++, left--) {
        unsigned symbol = left ? length : take_symbol(stream, &of_lengths);
        if (symbol == MANY_ZEROS)
            left = 11 + take_bits(stream, 7);
        else if (symbol >= REPEAT_LAST)
            left = 3 + take_bits(stream, symbol == FEW_ZEROS ? 3 : 2);
        left = WISP_MAX(left, 1);
        if (symbol != REPEAT_LAST)
            length = symbol < REPEAT_LAST ? (uint8_t)symbol : 0;
        lengths[i] = length;
    }
    make_code(literals, lengths, literal_count);
    make_code(distances, lengths + literal_count, distance_count);
}

/* The first two groups of symbols stand for themselves. With each further group, one more bit follows the symbol. */
static size_t take_amount(struct stream *stream, unsigned symbol, unsigned group)
{
    if (symbol < 2 * group)
        return symbol;
    unsigned extra_bits = symbol / group - 1;
    return ((size_t)(group + symbol % group) << extra_bits) + take_bits(stream, extra_bits);
}

static void take_block(struct stream *stream)
{
    struct code literals;
    struct code distances;
    take_codes(stream, &literals, &distances);
    for (unsigned symbol = 0; !stream->failed && (symbol = take_symbol(stream, &literals)) != END_OF_BLOCK;) {
        size_t length = 1;
        size_t distance = 0;
        if (symbol > END_OF_BLOCK) {
            length = symbol == LONGEST_COPY_SYMBOL
                         ? LONGEST_COPY
                         : SHORTEST_COPY + take_amount(stream, symbol - FIRST_LENGTH_SYMBOL, 4);
            distance = 1 + take_amount(stream, take_symbol(stream, &distances), 2);
        }
        stream->failed |= length > stream->size - stream->used || distance > stream->used;
        for (; length > 0 && !stream->failed; length--, stream->used++)
            stream->out[stream->used] = (char)(distance ? stream->out[stream->used - distance] : (char)symbol);
    }
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is written through the stream
bool wisp_unpack(struct wisp_bytes packed, char *out, size_t size)
{
    struct stream stream = {.packed = packed, .bit = (size_t)GZIP_HEADER_SIZE * CHAR_BIT, .out = out, .size = size};
    for (bool is_last = false; !is_last && !stream.failed;) {
        is_last = take_bits(&stream, 1);
        stream.failed |= take_bits(&stream, 2) != BLOCK_WITH_OWN_CODES;
        take_block(&stream);
    }
    return !stream.failed && stream.used == size;
}
