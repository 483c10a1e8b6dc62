#include "import/folded.h"

#include <iconv.h>

#include "base/interner.h"
#include "base/text.h"

#define MAX_LINE_SIZE (16 * WISP_MIB)
#define MAX_NAME_SIZE WISP_MIB
#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANKS " \t\f\v\x1a"
#define DIGITS "0123456789"
#define CUT_MARK "[truncated]"

enum {
    MOST_TITLE_LINES = 3
};

struct importer {
    struct wisp_feed *feed;
    struct wisp_writer *writer;
    size_t unit;       /* the bytes of a code unit */
    bool big_endian;   /* of UTF-16 */
    iconv_t converter; /* from UTF-16 */
    struct wisp_buffer line;
    size_t line_number;
    struct wisp_interner names; /* a name's number is its offset in the one image */
    uint64_t total;
    size_t titles; /* lines before the first stack that were passed over */
    size_t stacks, lone_names,
        with_number;     /* lines: all, those of one frame, and those with a number before the count */
    size_t likely_title; /* the number of a first stack that is one name with spaces */
};

static void choose_encoding(struct importer *importer)
{
    struct wisp_bytes start = wisp_feed_peek(importer->feed, 2);
    importer->unit = 1;
    if (start.size < 2)
        return;
    importer->big_endian = memcmp(start.data, "\xfe\xff", 2) == 0;
    if (!importer->big_endian && memcmp(start.data, "\xff\xfe", 2) != 0)
        return;
    importer->converter = iconv_open("UTF-8", importer->big_endian ? "UTF-16BE" : "UTF-16LE");
    if ((intptr_t)importer->converter != -1)
        importer->unit = 2;
}

/* The code unit so many bytes ahead, or EOF. */
static int unit_at(struct importer *importer, size_t offset)
{
    struct wisp_bytes ahead = wisp_window_bytes(&importer->feed->window);
    if (ahead.size < offset + importer->unit)
        ahead = wisp_feed_peek(importer->feed, offset + importer->unit);
    if (!ahead.data || ahead.size < offset + importer->unit)
        return EOF;
    const uint8_t *unit = ahead.data + offset;
    return importer->unit == 1 ? unit[0] : unit[!importer->big_endian] << 8 | unit[importer->big_endian];
}

static bool decode_line(struct importer *importer, size_t size)
{
    char *in = (char *)importer->feed->window.buffer.data + importer->feed->window.start;
    size_t room = 2 * size;
    importer->line.size = 0;
    char *out = wisp_buffer_extend(&importer->line, room + 1);
    if (!out)
        return false;
    if (importer->unit == 1)
        out = mempcpy(out, in, size);
    else if (iconv(importer->converter, &in, &size, &out, &room) == (size_t)-1)
        return false;
    *out = '\0';
    return true;
}

/* Returns what is wrong, or NULL. A line ends with LF, CRLF or CR. */
static const char *read_line(struct importer *importer)
{
    size_t size = 0;
    int unit = unit_at(importer, 0);
    for (; unit > 0 && unit != '\n' && unit != '\r' && size < MAX_LINE_SIZE; unit = unit_at(importer, size))
        size += importer->unit;
    if (size >= MAX_LINE_SIZE)
        return "it is longer than 16 MiB";
    if (unit == 0 || !decode_line(importer, size))
        return "it is no text";
    if (unit == '\r' && unit_at(importer, size + importer->unit) == '\n')
        size += importer->unit;
    wisp_feed_skip(importer->feed, size + importer->unit);
    return NULL;
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

/* A spreadsheet puts quotes around a field, and doubles those inside. */
static char *unquote(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || text[0] != '"' || text[length - 1] != '"')
        return text;
    for (size_t i = 1; i < length - 1; i++)
        if (text[i] == '"' && (++i == length - 1 || text[i] != '"'))
            return text;
    char *out = text;
    for (size_t i = 1; i < length - 1; i += text[i] == '"' ? 2 : 1)
        out++[0] = text[i];
    *out = '\0';
    return trim(text);
}

static bool ends_with_number(const char *text)
{
    const char *end = text + strlen(text);
    const char *start = end;
    while (start > text && strchr(DIGITS, start[-1]))
        start--;
    return start < end && start > text && strchr(BLANKS, start[-1]);
}

/* Cuts the count off the line. Returns what is wrong, or NULL. */
static const char *take_count(char *line, uint64_t *count)
{
    char *word = line + strlen(line);
    while (word > line && !strchr(BLANKS, word[-1]) && !(word - line > 1 && wisp_starts_with(word - 2, NO_BREAK_SPACE)))
        word--;
    if (word == line)
        return "it does not end with a space and a count";
    char *separator = strchr(BLANKS, word[-1]) ? word - 1 : word - 2;
    *separator = '\0';
    word = unquote(word);
    size_t digits = strspn(word, DIGITS);
    /* "1.000" could be one or a thousand. */
    const char *rest = word + digits;
    bool is_in_groups = digits == strlen("000") && *word == '0' && ends_with_number(line);
    if (digits == 0 || is_in_groups ||
        (*rest && strcmp(rest, ".0") != 0 && strcmp(rest, ".00") != 0 && strcmp(rest, ".000000") != 0))
        return "its last word is no count; write a whole number, without a sign or separators";
    *count = strtoull(word, NULL, 10);
    return NULL;
}

static uint32_t write_frame(struct importer *importer, uint32_t image, const char *name)
{
    uint32_t offset = wisp_intern(&importer->names, name, strlen(name));
    importer->line.failed = importer->line.failed || !offset;
    struct wisp_function_entry function = {image, offset, 1, name};
    uint32_t known = wisp_writer_find_frame(importer->writer, image, offset, 0);
    return known ? known : wisp_writer_frame(importer->writer, image, offset, 0, &function);
}

static const char *write_stack(struct importer *importer, char *names, uint64_t count)
{
    struct wisp_writer *writer = importer->writer;
    if (wisp_writer_segment_is_full(writer))
        wisp_writer_next_segment(writer);
    uint32_t image =
        wisp_writer_image(writer, &(struct wisp_image_entry){.kind = WISP_IMAGE_BUILTIN, .path = "[folded]"});
    struct wisp_sample sample = {
        .weight = count, .count = count, .source = 1, .cpu = WISP_UNKNOWN_CPU_NUMBER, .timeless = true};
    sample.thread = wisp_writer_thread(writer, &(struct wisp_thread_entry){0, 0, "[unknown]", "[unknown]"});
    size_t depth = 0;
    while (names) {
        const char *name = trim(strsep(&names, ";"));
        if (!*name)
            continue;
        if (depth == 0 && strcmp(name, CUT_MARK) == 0)
            sample.stack = WISP_ENDING_NO_RULE;
        else if (++depth > WISP_MAX_STACK_DEPTH)
            return "it has more than 8,192 frames";
        else if (strlen(name) > MAX_NAME_SIZE)
            return "it has a name of more than 1 MiB";
        else
            sample.stack = wisp_writer_stack(writer, sample.stack, write_frame(importer, image, name));
    }
    if (sample.stack == WISP_ENDING_WHOLE)
        sample.stack = wisp_writer_stack(writer, sample.stack, write_frame(importer, image, "[unknown]"));
    wisp_writer_sample(writer, &sample);
    return NULL;
}

/* A last word such as 1,000 or -3 is a count that went wrong. */
static bool reads_like_title(const char *line)
{
    const char *last_word = line + strlen(line);
    while (last_word > line && strchr(DIGITS ".,+-\"", last_word[-1]))
        last_word--;
    bool has_number = strpbrk(last_word, DIGITS) && (last_word == line || strchr(BLANKS, last_word[-1]));
    return !has_number && !strchr(line, ';');
}

static void note_shape(struct importer *importer, const char *names)
{
    bool is_lone = !strchr(names, ';');
    if (importer->stacks++ == 0 && is_lone && strchr(names, ' '))
        importer->likely_title = importer->line_number;
    importer->lone_names += is_lone;
    importer->with_number += ends_with_number(names);
}

/* Returns what is wrong, or NULL. */
static const char *import_line(struct importer *importer)
{
    const char *trouble = read_line(importer);
    if (trouble)
        return trouble;
    char *line = (char *)importer->line.data;
    /* Files that were joined have a mark at each start. */
    while (wisp_starts_with(line, UTF8_MARK))
        line += strlen(UTF8_MARK);
    bool is_indented = *line && strchr(BLANKS, *line);
    line = unquote(trim(line));
    if (!*line || (line[0] == '#' && (strchr(BLANKS "#", line[1]) || !strchr(DIGITS, line[strlen(line) - 1]))))
        return NULL;
    /* Some tools write samples without a stack as a space and the count. */
    bool is_bare = is_indented && line[strspn(line, DIGITS)] == '\0' && line[-1] != '"';
    uint64_t count = 0;
    line -= is_bare;
    bool may_be_title = importer->stacks == 0 && importer->titles < MOST_TITLE_LINES && reads_like_title(line);
    trouble = take_count(line, &count);
    importer->titles += trouble && may_be_title;
    if (trouble)
        return may_be_title ? NULL : trouble;
    line = unquote(trim(line));
    note_shape(importer, line);
    if (count > WISP_MAX_TOTAL - importer->total)
        return "its count brings the total beyond 2^62";
    importer->total += count;
    return count ? write_stack(importer, line, count) : NULL;
}

static void tell_of_title(const struct importer *importer)
{
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_SKIPPED_DATA, "the text before the first stack has no count");
    wisp_finding_set_consequence(&finding, "it was taken for a title");
    wisp_finding_set_fix(&finding, "none is needed; start a title with # and a space to be spared this notice");
    wisp_writer_finding(importer->writer, &finding);
}

/* Each of these lines could be meant as it was read, so none is an error. */
static void tell_doubts(const struct importer *importer)
{
    struct wisp_finding finding;
    if (importer->with_number == importer->stacks && importer->stacks > 1) {
        wisp_finding_init(&finding, WISP_DAMAGED_FILE, "each line ends with two numbers, as in a difference of stacks");
        wisp_finding_set_consequence(&finding, "the second was taken for the count, and the first for part of a name");
        wisp_finding_set_fix(&finding, "give the two files of stacks to wisprof diff");
    } else if (importer->likely_title && importer->lone_names == 1 && importer->stacks > 1) {
        wisp_finding_init(&finding, WISP_DAMAGED_FILE, "line %zu looks like a title that ends with a number",
                          importer->likely_title);
        wisp_finding_set_consequence(&finding, "it was counted as a stack");
        wisp_finding_set_fix(&finding, "if it is a title, start it with # and a space");
    } else {
        return;
    }
    wisp_writer_finding(importer->writer, &finding);
}

static bool is_compressed(struct wisp_bytes start)
{
    static const char *const magics[] = {"\x1f\x8b", "\xfd\x37\x7a", "\x28\xb5\x2f"}; /* gzip, xz and zstd */
    for (size_t i = 0; i < WISP_COUNT_OF(magics); i++)
        if (start.size >= strlen(magics[i]) && memcmp(start.data, magics[i], strlen(magics[i])) == 0)
            return true;
    return false;
}

static bool import_lines(struct importer *importer, struct wisp_error *error)
{
    const char *name = importer->feed->name;
    if (is_compressed(wisp_feed_peek(importer->feed, sizeof(uint32_t))))
        return wisp_fail(error, "%s is compressed; unpack it first, or into a pipe: zcat FILE | wisprof report -",
                         name);
    const char *trouble = NULL;
    while (!trouble && unit_at(importer, 0) != EOF) {
        importer->line_number++;
        trouble = import_line(importer);
    }
    if (importer->line.failed)
        return wisp_fail_memory(error);
    if (importer->stacks == 0 && !trouble)
        return wisp_fail(error, "%s is not a wisprof recording, and has no folded stacks either", name);
    if (importer->stacks == 0)
        return wisp_fail(error,
                         "%s is not a wisprof recording, a perf.data or folded stacks (line %zu: %s); make one with: "
                         "wisprof record -- COMMAND",
                         name, importer->line_number, trouble);
    if (trouble)
        return wisp_fail(error, "line %zu of %s is no folded stack: %s", importer->line_number, name, trouble);
    if (importer->titles > 0)
        tell_of_title(importer);
    tell_doubts(importer);
    return true;
}

bool wisp_import_folded(struct wisp_feed *feed, struct wisp_writer *writer, struct wisp_error *error)
{
    struct importer importer = {.feed = feed, .writer = writer};
    choose_encoding(&importer);
    uint32_t event = wisp_writer_event(writer, &(struct wisp_event_entry){"samples", WISP_UNIT_EVENTS});
    wisp_writer_source(writer, &(struct wisp_source_entry){event, "folded", "samples", .period = 1});
    wisp_writer_property(writer, WISP_PROPERTY_TARGET, "folded stacks");
    bool is_imported = import_lines(&importer, error);
    wisp_writer_finish(writer);
    if (importer.unit > 1)
        iconv_close(importer.converter);
    wisp_buffer_free(&importer.line);
    wisp_interner_free(&importer.names);
    return is_imported;
}
