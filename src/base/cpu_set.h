/* A set of CPU numbers, and the kernel's way of spelling one ("0-3,6"). Zero-initialise for the empty set. */
#pragma once

#include "base/util.h"

enum {
    WISP_MAX_CPUS = 4096
};

struct wisp_cpu_set {
    uint8_t bits[WISP_MAX_CPUS / 8];
};

/* Numbers from WISP_MAX_CPUS up are never in a set. */
void wisp_cpu_set_add(struct wisp_cpu_set *set, unsigned cpu);
bool wisp_cpu_set_has(const struct wisp_cpu_set *set, unsigned cpu);
unsigned wisp_cpu_set_count(const struct wisp_cpu_set *set);
void wisp_cpu_set_unite(struct wisp_cpu_set *set, const struct wisp_cpu_set *other);
void wisp_cpu_set_intersect(struct wisp_cpu_set *set, const struct wisp_cpu_set *other);
/* Adds the CPUs that `text` lists. False if it is no such list. */
bool wisp_cpu_set_parse(struct wisp_cpu_set *set, const char *text);
void wisp_cpu_set_format(const struct wisp_cpu_set *set, char *text, size_t size);
/* The CPUs that are online now. */
void wisp_cpu_set_online(struct wisp_cpu_set *set);
/* Those too that could come online. */
void wisp_cpu_set_present(struct wisp_cpu_set *set);

struct wisp_json;
/* Writes the key "cpus" and its array. */
void wisp_cpu_set_write_json(struct wisp_json *json, const struct wisp_cpu_set *set);
