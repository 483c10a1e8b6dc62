#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum {
    ESCAPE_WIDTH = 4, /* \xNN */
    MAX_SUGGESTED_LENGTH = 64,
};

static const char ellipsis[] = "...";

size_t wisp_utf8_decode(const char *text, uint32_t *code_point)
{
    static const uint32_t smallest_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    uint32_t value = bytes[0] & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = value >= 0xd800 && value <= 0xdfff;
    if (value < smallest_of_length[length] || value > 0x10ffff || surrogate)
        return 0;
    *code_point = value;
    return length;
}

/* The length of the character at `text` if a terminal merely shows it, else 0. */
static size_t printable_length(const char *text)
{
    uint32_t c = 0;
    size_t length = wisp_utf8_decode(text, &c);
    bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
    bool reorders_line = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return control || reorders_line ? 0 : length;
}

/* Prints, unless `out` is NULL, what fits in `width` columns. Returns the columns used. */
static size_t print_within(FILE *out, const char *text, size_t width)
{
    size_t used = 0;
    const char *unwritten = text;
    while (*text) {
        size_t length = printable_length(text);
        size_t columns = length ? 1 : ESCAPE_WIDTH;
        if (columns > width - used)
            break;
        if (!length && out) {
            fwrite(unwritten, 1, (size_t)(text - unwritten), out);
            fprintf(out, "\\x%02x", (uint8_t)*text);
            unwritten = text + 1;
        }
        used += columns;
        text += length ? length : 1;
    }
    if (out)
        fwrite(unwritten, 1, (size_t)(text - unwritten), out);
    return used;
}

void wisp_text_print(FILE *out, const char *text)
{
    print_within(out, text, SIZE_MAX);
}

size_t wisp_text_width(const char *text)
{
    return print_within(NULL, text, SIZE_MAX);
}

size_t wisp_text_print_clipped(FILE *out, const char *text, size_t width)
{
    if (wisp_text_width(text) <= width || width < strlen(ellipsis))
        return print_within(out, text, width);
    size_t used = print_within(out, text, width - strlen(ellipsis));
    fputs(ellipsis, out);
    return used + strlen(ellipsis);
}

void wisp_copy_text(char *destination, size_t size, const char *text)
{
    if (!memccpy(destination, text, '\0', size - 1))
        destination[size - 1] = '\0';
}

void wisp_copy_trimmed(char *destination, size_t size, const char *text, size_t length)
{
    for (; length > 0 && isspace((unsigned char)*text); length--)
        text++;
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    wisp_copy_text(destination, WISP_MIN(length + 1, size), text);
}

bool wisp_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool wisp_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

const char *wisp_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

struct wisp_short_text wisp_format_count(uint64_t count)
{
    char digits[sizeof("18446744073709551615")];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    struct wisp_short_text result = {0};
    char *next = result.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return result;
}

static void format_in_unit(struct wisp_short_text *result, uint64_t bytes, size_t unit, const char *name)
{
    snprintf(result->text, sizeof(result->text), "%.*f %s", bytes % unit ? 1 : 0, (double)bytes / (double)unit, name);
}

struct wisp_short_text wisp_format_size(uint64_t bytes)
{
    struct wisp_short_text result;
    if (bytes < WISP_KIB)
        snprintf(result.text, sizeof(result.text), "%" PRIu64 " bytes", bytes);
    else if (bytes < WISP_MIB)
        format_in_unit(&result, bytes, WISP_KIB, "KiB");
    else
        format_in_unit(&result, bytes, WISP_MIB, "MiB");
    return result;
}

struct wisp_short_text wisp_format_duration(uint64_t duration)
{
    struct wisp_short_text result;
    double milliseconds = (double)duration / (double)WISP_NS_PER_MS;
    if (duration >= WISP_NS_PER_SECOND)
        snprintf(result.text, sizeof(result.text), "%.2f s", wisp_seconds(duration));
    else
        snprintf(result.text, sizeof(result.text), "%.*f ms", milliseconds < 10 ? 2 : 0, milliseconds);
    return result;
}

struct wisp_short_text wisp_format_hex(struct wisp_bytes bytes)
{
    struct wisp_short_text result = {0};
    for (size_t i = 0; i < bytes.size && 2 * i + 2 < sizeof(result.text); i++)
        snprintf(result.text + 2 * i, 3, "%02x", bytes.data[i]);
    return result;
}

/* Letters to insert, delete, replace or swap, ignoring case. Neither word is longer than MAX_SUGGESTED_LENGTH. */
static size_t edit_distance(const char *a, const char *b)
{
    uint8_t cost[MAX_SUGGESTED_LENGTH + 1][MAX_SUGGESTED_LENGTH + 1] = {0};
    size_t a_length = strlen(a);
    size_t b_length = strlen(b);
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            int best = (int)(i + j);
            if (i > 0 && j > 0) {
                bool same = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
                best = WISP_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = WISP_MIN(best, cost[i - 1][j - 1] + !same);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = WISP_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_length][b_length];
}

void wisp_suggest(struct wisp_suggestion *suggestion, const char *candidate)
{
    size_t typed_length = strlen(suggestion->typed);
    if (typed_length == 0 || typed_length > MAX_SUGGESTED_LENGTH || strlen(candidate) > MAX_SUGGESTED_LENGTH)
        return;
    size_t distance = edit_distance(suggestion->typed, candidate);
    bool close = distance <= 1 + typed_length / 4 || (typed_length > 2 && strstr(candidate, suggestion->typed));
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

bool wisp_names_task(const char *typed, uint32_t id, const char *name)
{
    enum {
        KERNEL_NAME_LENGTH = 15
    };
    char *end = NULL;
    unsigned long number = strtoul(typed, &end, 10);
    if (end != typed && *end == '\0' && number == id)
        return true;
    return strlen(name) == KERNEL_NAME_LENGTH ? wisp_starts_with(typed, name) : strcmp(typed, name) == 0;
}

double wisp_parse_decimal(const char *text, const char **end)
{
    enum {
        LARGEST_EXPONENT = 400
    };
    const char *next = text + strspn(text, " \t");
    double digits = 0;
    double sign = *next == '-' ? -1 : 1;
    long exponent = 0;
    *end = text;
    next += *next == '-' || *next == '+';
    for (bool is_fraction = false; isdigit((unsigned char)*next) || (*next == '.' && !is_fraction); next++) {
        exponent -= is_fraction;
        is_fraction |= *next == '.';
        digits = *next == '.' ? digits : 10 * digits + (*next - '0');
        *end = *next == '.' && *end == text ? text : next + 1;
    }
    if (*end != text && tolower((unsigned char)*next) == 'e' && !isspace((unsigned char)next[1])) {
        char *after = NULL;
        long written = strtol(next + 1, &after, 10);
        exponent += WISP_MAX(WISP_MIN(written, LARGEST_EXPONENT), -LARGEST_EXPONENT);
        *end = after > next + 1 ? after : next;
    }
    double scale = 1;
    for (long left = labs(exponent); left > 0; left--)
        scale *= 10;
    return sign * (exponent < 0 ? digits / scale : digits * scale);
}
