/* objdump's own listing, each instruction behind its samples. */
#include <ctype.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/wait.h>

#include "oprofile/annotate.h"
#include "profile/objdump.h"

enum {
    MAX_SEPARATE_RUNS = 50, /* for an image with more symbols, objdump runs once */
    HEXADECIMAL = 16,
};

struct lister {
    struct wisp_op_annotation *annotation;
    struct wisp_op_query *query;
    struct wisp_op_image *image;
    WISP_VECTOR(struct wisp_op_row *) rows; /* of that image */
    const char *program;                    /* that has worked for it */
    const char *complaint;                  /* of the last one that has not */
};

static void add_word(wisp_op_words *words, const char *word)
{
    wisp_op_check(WISP_PUSH(words, word));
}

static void add_options(struct lister *lister, wisp_op_words *words)
{
    wisp_op_words options = wisp_op_split(lister->query, lister->annotation->objdump_options);
    WISP_FOR_EACH (option, &options) {
        for (const char *at = *option; *(at += strspn(at, " \t")); at += strcspn(at, " \t"))
            add_word(words, wisp_op_format(lister->query, "%.*s", (int)strcspn(at, " \t"), at));
    }
}

/* With no row, for the whole image. Code that has no names is listed from its first sample to its last. */
static wisp_op_words command_for(struct lister *lister, const char *program, const struct wisp_op_row *row)
{
    enum {
        LONGEST_INSTRUCTION = 16
    };
    wisp_op_words words = {0};
    add_word(&words, program);
    add_word(&words, "-d");
    add_word(&words, "--no-show-raw-insn");
    if (lister->annotation->wants_source)
        add_word(&words, "-S");
    add_options(lister, &words);
    if (row) {
        bool has_name = row->symbol != &row->image->whole;
        uint64_t start = has_name ? row->symbol->address : row->spots.items[0].address;
        uint64_t end =
            has_name ? start + row->symbol->size : row->spots.items[row->spots.count - 1].address + LONGEST_INSTRUCTION;
        add_word(&words, wisp_op_format(lister->query, "--start-address=0x%" PRIx64, start));
        add_word(&words, wisp_op_format(lister->query, "--stop-address=0x%" PRIx64, end));
    }
    add_word(&words, "--");
    add_word(&words, lister->image->file_path);
    add_word(&words, NULL);
    return words;
}

/* Returns an errno value, or 0. */
static int run_into(const wisp_op_words *words, FILE *listing, FILE *errors, int *status)
{
    union {
        const char **text;
        char *const *passed;
    } arguments = {words->items};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(listing), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(errors), STDERR_FILENO);
    pid_t child = 0;
    int failure = posix_spawnp(&child, words->items[0], &actions, NULL, arguments.passed, environ);
    posix_spawn_file_actions_destroy(&actions);
    while (!failure && waitpid(child, status, 0) < 0 && errno == EINTR)
        continue;
    return failure;
}

/* Its output is kept aside until it is known to have worked. NULL if it has not. */
static FILE *run_objdump(struct lister *lister, const char *program, const struct wisp_op_row *row)
{
    FILE *listing = tmpfile();
    WISP_SCOPED_STREAM *errors = listing ? tmpfile() : NULL;
    int failure = errors ? 0 : errno;
    int status = 0;
    wisp_op_words words = command_for(lister, program, row);
    if (errors)
        failure = run_into(&words, listing, errors, &status);
    WISP_FREE_VECTOR(&words);
    if (errors && !failure && status == 0 && fseek(listing, 0, SEEK_SET) == 0) {
        lister->program = wisp_op_keep(lister->query, program);
        return listing;
    }
    char said[WISP_FINDING_TEXT_SIZE] = "";
    if (!errors || failure || fseek(errors, 0, SEEK_SET) != 0 || !fgets(said, sizeof(said), errors))
        snprintf(said, sizeof(said), "%s: %s", program, failure ? strerror(failure) : "it failed");
    lister->complaint = wisp_op_format(lister->query, "%.*s", (int)strcspn(said, "\n"), said);
    wisp_drop_stream(&listing);
    return NULL;
}

static FILE *disassemble(struct lister *lister, const struct wisp_op_row *row)
{
    const char *chosen = lister->program ? lister->program : getenv("OBJDUMP");
    if (chosen && *chosen)
        return run_objdump(lister, chosen, row);
    struct wisp_interner names = {0};
    wisp_op_check(wisp_list_objdumps(lister->image->binary, &names));
    FILE *listing = NULL;
    for (size_t i = 0; !listing && i < names.entries.count; i++)
        listing = run_objdump(lister, (const char *)names.entries.items[i].data, row);
    wisp_interner_free(&names);
    return listing;
}

static struct wisp_op_row *const *row_starting_at(const struct lister *lister, uint64_t address)
{
    WISP_FOR_EACH (row, &lister->rows)
        if ((*row)->symbol->address == address && (*row)->symbol != &lister->image->whole)
            return row;
    return NULL;
}

static const uint64_t *counts_at(const struct wisp_op_row *row, uint64_t address)
{
    size_t count = row ? WISP_COUNT_UP_TO(&row->spots, address) : 0;
    return count && row->spots.items[count - 1].address == address ? row->spots.items[count - 1].counts : NULL;
}

/* A label is "ADDRESS <NAME>:", and an instruction "ADDRESS:" and more. In a whole image, other symbols are dropped. */
static void print_listing(struct lister *lister, FILE *listing, const struct wisp_op_row *only)
{
    const struct wisp_op_table *table = &lister->annotation->table;
    const struct wisp_op_row *current = only;
    bool is_shown = true;
    WISP_SCOPED_MEMORY char *line = NULL;
    for (size_t size = 0; getline(&line, &size, listing) >= 0;) {
        line[strcspn(line, "\n")] = '\0';
        char *rest = NULL;
        uint64_t address = strtoull(line, &rest, HEXADECIMAL);
        bool is_label = isxdigit((unsigned char)*line) && wisp_starts_with(rest, " <") && wisp_ends_with(rest, ">:");
        struct wisp_op_row *const *labelled = is_label ? row_starting_at(lister, address) : NULL;
        if (is_label && !only) {
            current = labelled ? *labelled : NULL;
            is_shown = labelled != NULL;
        }
        if (!is_shown)
            continue;
        bool is_instruction = rest > line && rest[0] == ':' && isblank((unsigned char)rest[1]);
        if (!labelled)
            wisp_op_print_margin(stdout, table, is_instruction ? counts_at(current, address) : NULL);
        fputs(line, stdout);
        if (labelled)
            wisp_op_print_totals(stdout, table, labelled, 1);
        putchar('\n');
    }
}

static bool list_code(struct lister *lister, const struct wisp_op_row *row)
{
    WISP_SCOPED_STREAM *listing = disassemble(lister, row);
    if (listing) {
        print_listing(lister, listing, row);
        return true;
    }
    const char *triplet = wisp_usual_triplet(lister->image->binary);
    return wisp_op_say("opannotate error: cannot disassemble %s (%s); install %s-objdump, or set OBJDUMP",
                       lister->image->file_path, lister->complaint, triplet ? triplet : "llvm");
}

static bool list_image(struct lister *lister)
{
    lister->program = NULL;
    lister->complaint = "there is no objdump on PATH";
    wisp_op_print_banner(stdout, lister->annotation);
    if (lister->rows.count > MAX_SEPARATE_RUNS)
        return list_code(lister, NULL);
    WISP_FOR_EACH (row, &lister->rows)
        if (!list_code(lister, *row))
            return false;
    return true;
}

static int compare_images(const void *left, const void *right)
{
    return strcmp((*(struct wisp_op_image *const *)left)->name, (*(struct wisp_op_image *const *)right)->name);
}

static bool has_code(struct wisp_op_data *data, struct wisp_op_image *image)
{
    wisp_op_image_find_files(data, image);
    if (!image->binary && image->is_recorded && image->entry.kind == WISP_IMAGE_FILE)
        wisp_op_say("warning: %s could not be found.", image->name);
    return image->binary && image->file_path;
}

bool wisp_op_annotate_assembly(struct wisp_op_annotation *annotation)
{
    struct wisp_op_data *data = &annotation->data;
    struct lister lister = {.annotation = annotation, .query = &annotation->query};
    WISP_VECTOR(struct wisp_op_image *) images = {0};
    WISP_FOR_EACH (image, &data->images)
        wisp_op_check(WISP_PUSH(&images, *image));
    WISP_SORT(&images, compare_images);
    wisp_op_table_trim(&annotation->table);

    bool is_done = true;
    bool has_listed = false;
    WISP_FOR_EACH (image, &images) {
        lister.image = *image;
        lister.rows.count = 0;
        WISP_FOR_EACH (row, &annotation->table.rows)
            if ((*row)->image == *image)
                wisp_op_check(WISP_PUSH(&lister.rows, *row));
        if (lister.rows.count == 0 || !has_code(data, *image))
            continue;
        has_listed = true;
        is_done = list_image(&lister) && is_done;
    }
    if (!has_listed)
        wisp_op_say("selected image set doesn't contain any of the selected symbol");
    WISP_FREE_VECTOR(&lister.rows);
    WISP_FREE_VECTOR(&images);
    return is_done;
}
