/* Source files, each line behind its samples. */
#include "base/text_file.h"
#include "oprofile/annotate.h"
#include "oprofile/archive_files.h"
#include "profile/source_file.h"

struct line {
    uint64_t number;
    uint64_t *counts;
};

struct file {
    const char *path;
    uint64_t *counts;
    WISP_VECTOR(struct line) lines;           /* that have samples */
    WISP_VECTOR(struct wisp_op_row *) starts; /* the symbols that start in it */
};

struct lister {
    struct wisp_op_annotation *annotation;
    struct wisp_op_query *query;
    const struct wisp_op_table *table;
    WISP_VECTOR(struct file) files;
    struct wisp_map file_numbers, line_numbers;
    struct wisp_source_paths paths;
};

static uint64_t *new_counts(struct lister *lister)
{
    return wisp_op_allocate(lister->query, lister->table->data->classes.count, sizeof(uint64_t));
}

static struct file *file_named(struct lister *lister, const char *path)
{
    uint32_t number = wisp_map_get(&lister->file_numbers, (uintptr_t)path, 0);
    if (!number) {
        number = (uint32_t)lister->files.count + 1;
        wisp_op_check(WISP_PUSH(&lister->files, (struct file){.path = path, .counts = new_counts(lister)}) &&
                      wisp_map_put(&lister->file_numbers, (uintptr_t)path, 0, number));
    }
    return &lister->files.items[number - 1];
}

static void add_spot(struct lister *lister, const struct wisp_op_spot *spot)
{
    struct file *file = file_named(lister, spot->location.file);
    uint32_t number = wisp_map_get(&lister->line_numbers, (uintptr_t)file->path, spot->location.line);
    if (!number) {
        number = (uint32_t)file->lines.count + 1;
        wisp_op_check(WISP_PUSH(&file->lines, (struct line){spot->location.line, new_counts(lister)}) &&
                      wisp_map_put(&lister->line_numbers, (uintptr_t)file->path, spot->location.line, number));
    }
    for (size_t class = 0; class < lister->table->data->classes.count; class ++) {
        file->lines.items[number - 1].counts[class] += spot->counts[class];
        file->counts[class] += spot->counts[class];
    }
}

static int compare_starts(const void *left, const void *right)
{
    const struct wisp_op_row *a = *(struct wisp_op_row *const *)left;
    const struct wisp_op_row *b = *(struct wisp_op_row *const *)right;
    int order = WISP_COMPARE(a->location.line, b->location.line);
    return order ? order : WISP_COMPARE(a->symbol->address, b->symbol->address);
}

static int compare_files(const void *left, const void *right)
{
    const struct file *a = left;
    const struct file *b = right;
    int order = WISP_COMPARE(b->counts[0], a->counts[0]);
    return order ? order : strcmp(a->path, b->path);
}

static void gather(struct lister *lister)
{
    WISP_FOR_EACH (spot, &lister->table->spots)
        if (spot->location.file)
            add_spot(lister, spot);
    WISP_FOR_EACH (row, &lister->table->rows) {
        if (!(*row)->location.file)
            continue;
        struct file *file = file_named(lister, (*row)->location.file);
        wisp_op_check(WISP_PUSH(&file->starts, *row));
    }
    WISP_SORT(&lister->files, compare_files);
    WISP_FOR_EACH (file, &lister->files) {
        WISP_SORT(&file->lines, wisp_compare_keys);
        WISP_SORT(&file->starts, compare_starts);
    }
}

static void choose_paths(struct lister *lister)
{
    struct wisp_source_paths *paths = &lister->paths;
    wisp_op_words folders = wisp_op_split(lister->query, lister->annotation->search_folders);
    wisp_op_words bases = wisp_op_split(lister->query, lister->annotation->base_folders);
    WISP_FOR_EACH (folder, &folders) {
        if (paths->folder_count < WISP_MAX_SOURCE_RULES)
            paths->folders[paths->folder_count++] = *folder;
        for (size_t i = 0; i < bases.count && paths->map_count < WISP_MAX_SOURCE_RULES; i++)
            paths->maps[paths->map_count++] = wisp_op_format(lister->query, "%s=%s/", bases.items[i], *folder);
    }
}

static bool read_source(struct lister *lister, const char *path, struct wisp_source_file *source)
{
    const char *rooted = wisp_op_format(lister->query, "%s%s", lister->table->data->places.root, path);
    struct wisp_error error;
    if (wisp_source_file_read(source, access(rooted, R_OK) == 0 ? rooted : path, &lister->paths, &error))
        return true;
    return wisp_op_say("opannotate (warning): unable to open for reading: %s", path);
}

static const uint64_t *counts_of_line(const struct file *file, uint64_t number)
{
    size_t count = WISP_COUNT_UP_TO(&file->lines, number);
    return count && file->lines.items[count - 1].number == number ? file->lines.items[count - 1].counts : NULL;
}

static void print_file_totals(FILE *out, const struct lister *lister, const struct file *file)
{
    fputs("/* \n * Total samples for file : \"", out);
    wisp_text_print(out, file->path);
    fputs("\"\n * \n * ", out);
    wisp_op_print_counts(out, lister->table, file->counts);
    fputs("\n */\n\n", out);
    if (counts_of_line(file, 0)) {
        fputs("<credited to line zero> ", out);
        wisp_op_print_margin(out, lister->table, counts_of_line(file, 0));
    }
    fputc('\n', out);
}

static void print_lines(FILE *out, const struct lister *lister, const struct file *file,
                        const struct wisp_source_file *source)
{
    size_t next = 0;
    for (uint32_t number = 1; number <= source->lines.count; number++) {
        wisp_op_print_margin(out, lister->table, counts_of_line(file, number));
        fputs(wisp_source_line(source, number), out);
        size_t first = next;
        for (; next < file->starts.count && file->starts.items[next]->location.line <= number; next++)
            first += file->starts.items[next]->location.line < number;
        if (next > first)
            wisp_op_print_totals(out, lister->table, &file->starts.items[first], next - first);
        fputc('\n', out);
    }
    /* Those of a file that is missing, or has become shorter. */
    for (; next < file->starts.count; next++) {
        wisp_op_print_totals(out, lister->table, &file->starts.items[next], 1);
        fputc('\n', out);
    }
}

/* The source comes first, so that its lines keep their numbers. */
static bool write_copy(struct lister *lister, const struct file *file, const struct wisp_source_file *source)
{
    const char *path = wisp_op_prepare_path(lister->query, lister->annotation->output_folder, file->path,
                                            source->path ? source->path : file->path);
    struct wisp_error error;
    FILE *out = path ? wisp_create_text_file(path, &error) : NULL;
    if (!out)
        return path && wisp_op_say("opannotate error: %s", error.finding.message);
    print_lines(out, lister, file, source);
    print_file_totals(out, lister, file);
    wisp_op_print_banner(out, lister->annotation);
    return wisp_op_finish_output(lister->query, out, path);
}

static bool list_file(struct lister *lister, const struct file *file)
{
    struct wisp_source_file source = {0};
    bool is_listed = true;
    if (read_source(lister, file->path, &source) &&
        file->lines.items[file->lines.count - 1].number > source.lines.count)
        wisp_op_say("opannotate (warning): %s is shorter than the file that was compiled", source.path);
    if (lister->annotation->output_folder) {
        is_listed = write_copy(lister, file, &source);
    } else {
        print_file_totals(stdout, lister, file);
        print_lines(stdout, lister, file, &source);
    }
    wisp_source_file_free(&source);
    return is_listed;
}

/* A glob is held against the base name and each folder's name, never against the whole path. */
static bool names_part(struct wisp_op_query *query, const wisp_op_words *globs, const char *path)
{
    for (; *(path += strspn(path, "/")); path += strcspn(path, "/"))
        if (wisp_op_globs_match(globs, wisp_op_format(query, "%.*s", (int)strcspn(path, "/"), path)))
            return true;
    return false;
}

static wisp_op_words file_globs(struct wisp_op_query *query, const char *list)
{
    if (list && strchr(list, '/'))
        wisp_op_say("note: '%s' has a slash, but a glob matches only a file's own name or one folder's.", list);
    return wisp_op_split(query, list);
}

bool wisp_op_annotate_source(struct wisp_op_annotation *annotation)
{
    struct lister lister = {.annotation = annotation, .query = &annotation->query, .table = &annotation->table};
    wisp_op_words included = file_globs(lister.query, annotation->included_files ? annotation->included_files : "*");
    wisp_op_words excluded = file_globs(lister.query, annotation->excluded_files);
    gather(&lister);
    choose_paths(&lister);
    if (lister.files.count == 0)
        wisp_op_say("opannotate (warning): no debug information available for any binary selected, and --assembly not "
                    "requested.");
    if (!annotation->output_folder)
        wisp_op_print_banner(stdout, annotation);

    bool is_done = true;
    WISP_FOR_EACH (file, &lister.files) {
        if (is_done && file->lines.count > 0 && names_part(lister.query, &included, file->path) &&
            !names_part(lister.query, &excluded, file->path) &&
            wisp_percent(file->counts[0], lister.table->totals[0]) >= lister.query->threshold)
            is_done = list_file(&lister, file);
        WISP_FREE_VECTOR(&file->lines);
        WISP_FREE_VECTOR(&file->starts);
    }
    WISP_FREE_VECTOR(&lister.files);
    wisp_map_free(&lister.file_numbers);
    wisp_map_free(&lister.line_numbers);
    return is_done;
}
