/*
 * The samples that a profile specification selects, in the shape of OProfile's sample files whatever they were read
 * from. Each sheet counts the offsets of one image, or the calls from one image to another, for one application,
 * event, thread and CPU. Sheets that differ only in their images form a class, which is a group of columns.
 */
#pragma once

#include "base/text.h"
#include "oprofile/report_query.h"
#include "oprofile/spec.h"
#include "pipeline/builds.h"
#include "source/stored_binary.h"
#include "source/stored_file.h"

/* Where an archive keeps its session directory. */
#define WISP_OP_ARCHIVED_DIRECTORY "/var/lib/oprofile"
/* In place of a field that --merge has summed over. */
#define WISP_OP_MERGED INT64_C(-2)

struct wisp_op_symbol {
    uint64_t start, size; /* in the terms of an image's keys, once its `origin` is added */
    uint64_t address;
    const char *name;  /* mangled */
    const char *shown; /* NULL until it is needed */
    uint32_t rank;     /* among aliases; lower is better */
    bool is_wanted;    /* by --include-symbols and --exclude-symbols; set with `shown` */
};

struct wisp_op_image {
    const char *path; /* what a specification matches */
    const char *name; /* the path, marked if this is not its latest build */
    uint32_t index;
    bool is_kernel;

    /* Of one that OProfile recorded. */
    struct wisp_stored_image stored;
    uint64_t mtime;
    bool has_header, has_several_mtimes;

    /* Of one from a recording, which names its functions itself. */
    bool is_recorded;
    struct wisp_image_entry entry;
    uint64_t last_seen;

    /* Filled in by report_images.h. */
    bool has_files, has_symbols, has_lines;
    const char *file_path; /* where the binary was found, or NULL */
    struct wisp_elf *binary, *debug;
    struct wisp_located own_files;
    struct wisp_lines *lines, *own_lines;
    uint64_t origin;
    WISP_VECTOR(struct wisp_op_symbol) symbols; /* by start */
    struct wisp_op_symbol whole;                /* stands for code that has no names */
};

struct wisp_op_sheet {
    const char *application;
    struct wisp_op_image *image, *callee; /* only a sheet of arcs has a callee */
    struct wisp_stored_leaf leaf;
    const char *path;                 /* of its sample file; NULL if it comes from recordings */
    struct wisp_stored_header header; /* from recordings, it has only the speed */
    const char *cpu_name;             /* from recordings */
    const char *measured;             /* what stood in for the event, or NULL */
    size_t class;
    uint64_t total;
    wisp_stored_counts counts;
};

struct wisp_op_class {
    struct wisp_stored_leaf leaf;
    const struct wisp_op_sheet *first;
    const char *measured;
    bool is_partly_measured; /* not all its samples come from the same stand-in */
    uint64_t total;
};

enum wisp_op_axis {
    WISP_OP_AXIS_EVENT,
    WISP_OP_AXIS_TGID,
    WISP_OP_AXIS_TID,
    WISP_OP_AXIS_CPU,
    WISP_OP_AXIS_COUNT
};

/* Set `query`, `spec` and the wishes, and zero the rest. */
struct wisp_op_data {
    struct wisp_op_query *query;
    const struct wisp_op_spec *spec;
    bool wants_arcs;

    const char *directory; /* the session directory, within any archive */
    wisp_op_words folders; /* of the sessions */
    wisp_op_words recordings;
    size_t other_files;
    struct wisp_stored_places places;
    struct wisp_symbol_paths symbol_paths; /* the same places, for recordings */
    struct wisp_builds builds;

    WISP_VECTOR(struct wisp_op_sheet) sheets;
    WISP_VECTOR(struct wisp_op_image *) images;
    struct wisp_map stored_images;   /* the pointer of a name to an index, plus one */
    struct wisp_interner image_keys; /* a key's number is its image's index, plus one */
    struct wisp_findings findings;
    uint64_t lost;

    WISP_VECTOR(struct wisp_op_class) classes;
    enum wisp_op_axis axis;
    bool has_several_applications; /* in one class */
    bool has_explained_mtime;
};

/* Finds the session, reads it, and keeps the sheets that match. With none left, it says why and fails. */
bool wisp_op_data_load(struct wisp_op_data *data);
/* Groups the sheets. Classes may differ along only one axis, except in XML, which also orders them differently. */
bool wisp_op_data_classify(struct wisp_op_data *data, bool for_xml);
/* Prints what the collector found, and how much it lost. */
void wisp_op_data_print_findings(struct wisp_op_data *data);
void wisp_op_data_free(struct wisp_op_data *data);

/* A number, or "all". */
struct wisp_short_text wisp_op_field_text(const struct wisp_stored_leaf *leaf, enum wisp_stored_field field);

/* For any axis but the event's. */
static inline enum wisp_stored_field wisp_op_axis_field(enum wisp_op_axis axis)
{
    return WISP_STORED_TGID + (axis - WISP_OP_AXIS_TGID);
}

/* Whether all its code is its application's own. */
static inline bool wisp_op_sheet_is_own(const struct wisp_op_sheet *sheet)
{
    return sheet->application == sheet->image->name && (!sheet->callee || sheet->callee == sheet->image);
}

/* Releases up to 0.9.7 laid out a few things differently, and their sessions are still shown that way. */
static inline bool wisp_op_data_is_legacy(const struct wisp_op_data *data)
{
    return data->sheets.items[0].header.format == WISP_STORED_FORMAT_0_9_7;
}

/* Private to the loader's files. */

/* The image for a key, zeroed but for its names if it is new. */
struct wisp_op_image *wisp_op_data_image(struct wisp_op_data *data, const char *path, struct wisp_bytes build);
/* Chooses `directory` and `folders`. */
void wisp_op_find_sessions(struct wisp_op_data *data);
/* Adds the sheets of `recordings`. */
void wisp_op_read_recordings(struct wisp_op_data *data);
/* Says why there are no sheets at all. */
void wisp_op_explain_nothing(struct wisp_op_data *data);
/* Keeps the sheets that match, or says which part of the specification left none. */
bool wisp_op_select(struct wisp_op_data *data);
