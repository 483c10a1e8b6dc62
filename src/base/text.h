/*
 * Text for people. Names come from profiled programs, so whatever goes to a terminal passes through wisp_text_print,
 * which shows control characters and invalid UTF-8 as \xNN.
 */
#pragma once

#include "base/util.h"

/* Decodes the character at `text` and returns its length in bytes; 0 if it is not valid UTF-8. */
size_t wisp_utf8_decode(const char *text, uint32_t *code_point);

void wisp_text_print(FILE *out, const char *text);
/* The columns that wisp_text_print uses, counting one for each character. */
size_t wisp_text_width(const char *text);
/* Prints at most `width` columns, ending in "..." if the text is longer. Returns the columns used. */
size_t wisp_text_print_clipped(FILE *out, const char *text, size_t width);

/* Copies as much as fits, and always ends it with a NUL. */
void wisp_copy_text(char *destination, size_t size, const char *text);
/* The same for the first `length` bytes, without white space at either end. */
void wisp_copy_trimmed(char *destination, size_t size, const char *text, size_t length);
bool wisp_starts_with(const char *text, const char *prefix);
bool wisp_ends_with(const char *text, const char *suffix);
/* Whether what the user typed is a process's or thread's number, or its name, which the kernel may have cut short. */
bool wisp_names_task(const char *typed, uint32_t id, const char *name);
/* What follows the last slash. */
const char *wisp_base_name(const char *path);

/* As strtod, for a number such as -2.5 or 1e3. musl's own takes 12 KiB, to be exact in the last of 35 digits. */
double wisp_parse_decimal(const char *text, const char **end);

/* A short text returned by value: `printf("%s", wisp_format_count(n).text)`. */
struct wisp_short_text {
    char text[72];
};

struct wisp_short_text wisp_format_count(uint64_t count);       /* 12,345 */
struct wisp_short_text wisp_format_size(uint64_t bytes);        /* 12.3 KiB */
struct wisp_short_text wisp_format_duration(uint64_t duration); /* 1.23 s, from nanoseconds */
struct wisp_short_text wisp_format_hex(struct wisp_bytes bytes);

/* Finds what a mistyped word may have meant. Start with {.typed = word} and offer each candidate. */
struct wisp_suggestion {
    const char *typed;
    const char *best; /* NULL while nothing is close */
    size_t distance;
};

void wisp_suggest(struct wisp_suggestion *suggestion, const char *candidate);
