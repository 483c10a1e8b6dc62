/*
 * The files of one session, such as samples/current: OProfile's sample files, whose paths say what they count, and
 * .wisp recordings. One session may hold both.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"

/* In place of a process, thread or CPU by which the samples were not separated. */
#define WISP_STORED_ALL INT64_C(-1)

enum wisp_stored_field {
    WISP_STORED_COUNT,
    WISP_STORED_MASK,
    WISP_STORED_TGID,
    WISP_STORED_TID,
    WISP_STORED_CPU,
    WISP_STORED_FIELD_COUNT
};

/* What a sample file's base name says. */
struct wisp_stored_leaf {
    const char *event;
    int64_t fields[WISP_STORED_FIELD_COUNT];
};

struct wisp_stored_image {
    const char *name;       /* /usr/bin/gzip, /ext4, or "anon (tgid:1 range:0x1000-0x2000)"; NULL for none */
    bool is_anonymous;      /* and then: */
    uint64_t start;         /* the address that its offsets count from */
    const char *jit_object; /* where opjitconv would have put its symbols */
};

struct wisp_stored_name {
    const char *path;
    struct wisp_stored_image application, image, callee; /* only a file of arcs has a callee */
    struct wisp_stored_leaf leaf;
};

/* Zero-initialise. Both lists are in the order of their paths. */
struct wisp_stored_session {
    WISP_VECTOR(struct wisp_stored_name) files;
    WISP_VECTOR(const char *) recordings;
    size_t other_files; /* of neither kind */
};

/* Strings go to `strings`, so equal ones are the same pointer. False with errno. Free it even then. */
bool wisp_stored_list(struct wisp_stored_session *session, const char *folder, struct wisp_interner *strings);
void wisp_stored_session_free(struct wisp_stored_session *session);
