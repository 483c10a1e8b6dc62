/*
 * The oprofile driver tells a file and an offset in it, and the recorder wants an address in a mapping. This finds that
 * mapping in /proc and tells the recorder of it. For a process that has ended it makes one up, above all real ones.
 */
#pragma once

#include "base/interner.h"
#include "recording/raw.h"
#include "source/oprofilefs_stream.h"

/* The files behind cookies, and behind mappings, for one session of the driver. Zero-initialise. */
struct wisp_cookie_jar {
    struct wisp_interner paths;
    struct wisp_map by_cookie;
    /* wisp_oprofile_look_up, but for tests. */
    bool (*look_up)(uint64_t cookie, char *path, size_t size);
};

/* The number of a cookie's path in `paths`; 0 if unknown. */
uint32_t wisp_cookie_path(struct wisp_cookie_jar *jar, uint64_t cookie);
const char *wisp_cookie_path_text(const struct wisp_cookie_jar *jar, uint32_t path);
void wisp_cookie_jar_free(struct wisp_cookie_jar *jar);

struct wisp_driver_place {
    uint64_t start, size, offset;
    uint32_t path; /* 0 for anonymous memory */
    bool is_made_up;
    bool was_sampled;
};

/* One process's executable mappings, as the recorder has been told. Zero-initialise, and set `pid`. */
struct wisp_driver_places {
    uint32_t pid;
    uint32_t program; /* a path */
    WISP_VECTOR(struct wisp_driver_place) all;
    bool is_live; /* /proc showed this program at the last look */
    uint64_t looked_at;
};

struct wisp_placing {
    struct wisp_cookie_jar *jar;
    const struct wisp_raw_sink *sink;
    uint64_t time;
};

/* Starts over with another program, and tells its mappings. */
void wisp_places_load(struct wisp_driver_places *places, const struct wisp_placing *placing, uint64_t program_cookie);
/* The addresses of a user's frames, up to the first that lies in no code. Returns how many there are. */
size_t wisp_places_locate(struct wisp_driver_places *places, const struct wisp_placing *placing,
                          const struct wisp_oprofile_frame *frames, size_t count, uint64_t *addresses);
