/*
 * What one call of a reporting command asks for: the flags that opreport, opannotate, opgprof and oparchive share.
 * A query also owns the call's strings and small objects. When memory runs out, these commands say so and exit.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"

typedef WISP_VECTOR(const char *) wisp_op_words;

enum wisp_op_demangling {
    WISP_OP_DEMANGLE_NORMAL,
    WISP_OP_DEMANGLE_NONE,
    WISP_OP_DEMANGLE_SMART
};

enum wisp_op_merge {
    WISP_OP_MERGE_CPU = 1 << 0,
    WISP_OP_MERGE_LIB = 1 << 1,
    WISP_OP_MERGE_TID = 1 << 2,
    WISP_OP_MERGE_TGID = 1 << 3,
    WISP_OP_MERGE_MASK = 1 << 4,
    WISP_OP_MERGE_ALL = (1 << 5) - 1
};

/* Start with {.tool = ...}. */
struct wisp_op_query {
    const char *tool;
    const char *example;      /* of its arguments, for the help */
    const char *command_line; /* each word, and a space after it */
    wisp_op_words operands;

    /* As typed, or NULL. */
    const char *session_dir, *root, *image_path, *merge_text, *include_text, *exclude_text;
    const char *threshold_text, *demangle_text, *verbose;
    bool excludes_dependent, has_long_names;

    /* What wisp_op_query_settle makes of those. */
    wisp_op_words included, excluded;
    unsigned merge;
    double threshold; /* percent */
    enum wisp_op_demangling demangling;

    struct wisp_interner strings;
    WISP_VECTOR(void *) allocations;
};

/* A flag sets a bool, or if it has a value, a `const char *`. That lies `offset` bytes into the command's options. */
struct wisp_op_flag {
    const char *name;  /* NULL ends a table */
    const char *value; /* what to call it; NULL if it takes none */
    const char *help;
    uint16_t offset;
    char letter;
};

#define WISP_OP_FLAG(type, member, letter, name, value, help) \
    {                                                         \
        name, value, help, offsetof(type, member), letter     \
    }

/* Of these, a command's options start with the query. */
extern const struct wisp_op_flag wisp_op_data_flags[], wisp_op_symbol_flags[];

enum {
    WISP_OP_GO_ON = -1
};

/* `tables` ends with NULL. Returns WISP_OP_GO_ON, or the exit status after help, the version or a mistake. */
int wisp_op_query_parse(struct wisp_op_query *query, const struct wisp_op_flag *const *tables, const char *usage,
                        int count, char **arguments);
/* Checks the shared flags' values, and prints what is wrong. */
bool wisp_op_query_settle(struct wisp_op_query *query);
void wisp_op_query_free(struct wisp_op_query *query);

_Noreturn void wisp_op_exit_for_memory(void);

static inline void wisp_op_check(bool had_memory)
{
    if (!had_memory)
        wisp_op_exit_for_memory();
}

/* Zeroed, and freed with the query. */
void *wisp_op_allocate(struct wisp_op_query *query, size_t count, size_t size);
/* Equal texts give the same pointer. */
const char *wisp_op_keep(struct wisp_op_query *query, const char *text);
const char *wisp_op_format(struct wisp_op_query *query, const char *format, ...) WISP_PRINTF(2, 3);
/* Cuts a list at its commas; `\,` is a comma within an item. The result is freed with the query. */
wisp_op_words wisp_op_split(struct wisp_op_query *query, const char *list);
bool wisp_op_words_have(const wisp_op_words *words, const char *word);
bool wisp_op_globs_match(const wisp_op_words *globs, const char *text);

/* Prints one line to standard error, with control characters made visible. Returns false. */
bool wisp_op_say(const char *format, ...) WISP_PRINTF(1, 2);
/* Closes or flushes what was written. False, after saying why, if some of it was lost. */
bool wisp_op_finish_output(const struct wisp_op_query *query, FILE *out, const char *name);
bool wisp_op_is_folder(const char *path);
bool wisp_op_is_same_file(const char *left, const char *right);
/* A path as the reports show it: whole only with --long-filenames. */
const char *wisp_op_shown_path(const struct wisp_op_query *query, const char *path);
