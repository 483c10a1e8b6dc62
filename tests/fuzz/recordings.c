/* The targets for whole profiles. They go through the commands, so that the views get what the readers let pass. */
#include <limits.h>

#include "base/hash.h"
#include "base/text.h"
#include "cli/commands.h"
#include "oprofile/report_commands.h"
#include "recording/format.h"
#include "source/oprofilefs_stream.h"
#include "targets.h"

enum {
    MOST_WORDS = 8,
    SIZE_OFFSET = 4,
    PAYLOAD_CHECKSUM_OFFSET = 16
};

/* Inlined calls are libdw's work, which would take most of the time. */
static const struct view {
    int (*run)(char *const *arguments);
    const char *words;
} views[] = {
    {wisp_report_command, "--no-inline --json --tree --waits"},
    {wisp_report_command, "--no-inline --all"},
    {wisp_report_command, "--no-inline --tree --time 0.001..2"},
    {wisp_report_command, "--no-inline --waits --clock journal"},
    {wisp_report_command, "--no-inline --by thread --from a"},
    {wisp_report_command, "--no-inline --by image --json"},
    {wisp_report_command, "--no-inline --callers a"},
    {wisp_export_command, "--no-inline --format folded"},
    {wisp_export_command, "--no-inline --format html --no-source"},
    {wisp_export_command, "--no-inline --format svg"},
    {wisp_export_command, "--no-inline --format pprof"},
    {wisp_export_command, "--no-inline --format speedscope"},
    {wisp_export_command, "--no-inline --format callgrind"},
    {wisp_export_command, "--no-inline --format gmon"},
    {wisp_import_command, "-o /dev/null"},
    {wisp_merge_command, "-o /dev/null"},
};

/* `words` ends with NULL. Returns their number. */
static int split(char *text, char **words)
{
    int count = 0;
    while (count < MOST_WORDS && (words[count] = strsep(&text, " ")))
        count++;
    words[count] = NULL;
    return count;
}

static void show(unsigned choice, const char *path)
{
    char text[2 * PATH_MAX];
    char *words[MOST_WORDS + 1];
    snprintf(text, sizeof(text), "%s %s", views[choice].words, path);
    split(text, words);
    views[choice].run(words);
}

static void show_file(struct wisp_bytes input)
{
    unsigned choice = take_choice(&input, WISP_COUNT_OF(views));
    show(choice, file_of("input", input));
}

/* Else nearly every change would only be damage. */
static void mend_checksums(uint8_t *file, size_t size)
{
    for (size_t at = WISP_FILE_HEADER_SIZE; at + WISP_CHUNK_HEADER_SIZE <= size;) {
        uint8_t *header = file + at;
        at += WISP_CHUNK_HEADER_SIZE;
        size_t length = (size_t)WISP_MIN(wisp_load(header + SIZE_OFFSET, sizeof(uint32_t), false), size - at);
        size_t covered = WISP_CHUNK_HEADER_SIZE - WISP_CHECKSUM_SIZE;
        store_number(header + SIZE_OFFSET, length, sizeof(uint32_t), false);
        store_number(header + PAYLOAD_CHECKSUM_OFFSET, wisp_crc32(0, file + at, length), WISP_CHECKSUM_SIZE, false);
        store_number(header + covered, wisp_crc32(0, header, covered), WISP_CHECKSUM_SIZE, false);
        at += length;
    }
}

void fuzz_wisp(struct wisp_bytes input)
{
    WISP_SCOPED(wisp_buffer_free) struct wisp_buffer copy = {0};
    put_all(&copy, input);
    if (copy.size > 0 && copy.data[0] <= SCHAR_MAX)
        mend_checksums(copy.data + 1, copy.size - 1);
    show_file(bytes_of(&copy));
}

/* These two differ only in their seeds: the first bytes choose the reader. */
void fuzz_perf(struct wisp_bytes input)
{
    show_file(input);
}

void fuzz_folded(struct wisp_bytes input)
{
    show_file(input);
}

/* The first line is the sample file's path in the session, and the rest its contents. */
void fuzz_session(struct wisp_bytes input)
{
    static const char *const flags[] = {"-l", "-c", "-d", "-X", "-f", "-g"};
    unsigned choice = take_choice(&input, WISP_COUNT_OF(flags) + 1);
    const uint8_t *end = input.size ? memchr(input.data, '\n', WISP_MIN(input.size, NAME_MAX)) : NULL;
    char name[2 * NAME_MAX];
    int length = end ? (int)(end - input.data) : 0;
    snprintf(name, sizeof(name), "samples/current/%.*s", length, end ? (const char *)input.data : "");
    if (!end || strstr(name, "..") || strchr("/.", name[strlen(name) - 1]))
        return;
    file_of(name, (struct wisp_bytes){end + 1, input.size - (size_t)length - 1});

    char text[2 * PATH_MAX];
    char *words[MOST_WORDS + 1];
    if (choice < WISP_COUNT_OF(flags)) {
        snprintf(text, sizeof(text), "opreport %s --session-dir=%s", flags[choice], fake_root);
        wisp_opreport_command(split(text, words), words);
    } else {
        show(0, fake_root);
    }
    remove_root(NULL);
    make_root(NULL);
}

void fuzz_stream(struct wisp_bytes input)
{
    static struct wisp_oprofile_record record;
    size_t word_size = take_choice(&input, 2) ? sizeof(uint64_t) : sizeof(uint32_t);
    bool big_endian = take_choice(&input, 2);
    bool may_be_cut = take_choice(&input, 2);
    struct wisp_oprofile_stream stream = wisp_oprofile_stream_over(input, word_size, big_endian);
    stream.may_be_cut = may_be_cut;
    for (size_t count = 0; wisp_oprofile_stream_next(&stream, &record); count++) {
        if (count > input.size ||
            (record.kind == WISP_OPROFILE_SAMPLE && record.frame_count - 1 >= WISP_OPROFILE_MAX_FRAMES))
            abort();
    }
}
