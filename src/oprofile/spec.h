/* OProfile's profile specifications: the words after a reporting command's flags. */
#pragma once

#include "oprofile/report_query.h"
#include "source/stored_session.h"

/* The first ones are the fields of a sample file's name. */
enum wisp_op_tag {
    WISP_OP_TAG_EVENT = WISP_STORED_FIELD_COUNT,
    WISP_OP_TAG_IMAGE,
    WISP_OP_TAG_LIB_IMAGE,
    WISP_OP_TAG_IMAGE_EXCLUDE,
    WISP_OP_TAG_SESSION,
    WISP_OP_TAG_SESSION_EXCLUDE,
    WISP_OP_TAG_ARCHIVE,
    WISP_OP_TAG_NONE, /* words with no tag: each is a path or a glob */
    WISP_OP_TAG_LIMIT
};

struct wisp_op_spec {
    const char *typed[WISP_OP_TAG_LIMIT];    /* for messages; NULL if the tag was not given */
    wisp_op_words values[WISP_OP_TAG_LIMIT]; /* a path that exists is there a second time, resolved */
    const char *archive;                     /* "" for none */
};

/* Parses the query's operands. Returns 1, or 2 for `COMMON { OLD } { NEW }`, or 0 after saying what is wrong. */
size_t wisp_op_spec_parse(struct wisp_op_query *query, struct wisp_op_spec specs[2]);
/* For a command that compares nothing. */
bool wisp_op_spec_parse_one(struct wisp_op_query *query, struct wisp_op_spec *spec);
/* Such as "unit-mask". */
const char *wisp_op_tag_name(unsigned tag);
