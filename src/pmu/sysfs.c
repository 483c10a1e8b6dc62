#include "pmu/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "base/system.h"
#include "base/text.h"
#include "pmu/table.h"

#define DEVICES "/sys/bus/event_source/devices"

enum {
    TERMS_SIZE = 256,
    CONFIG_BITS = 64
};

/* The names in a folder, sorted. */
struct listing {
    struct dirent **entries;
    int count;
};

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static struct listing list_folder(const char *root, const char *pmu, const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s" DEVICES "/%s/%s", root, pmu, folder);
    struct listing listing = {0};
    listing.count = scandir(path, &listing.entries, is_visible, alphasort);
    return listing;
}

static void drop_listing(struct listing *listing)
{
    for (int i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free((void *)listing->entries);
}

static const char *find_in_listing(const struct listing *listing, const char *name)
{
    for (int i = 0; i < listing->count; i++)
        if (wisp_is_same_name(listing->entries[i]->d_name, name))
            return listing->entries[i]->d_name;
    return NULL;
}

static bool read_file(const char *root, const char *pmu, const char *folder, const char *file, char *text, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s" DEVICES "/%s/%s/%s", root, pmu, folder, file);
    return wisp_read_text(path, text, size);
}

static bool read_cpus(const char *root, const char *pmu, const char *file, struct wisp_cpu_set *cpus)
{
    char text[4 * WISP_KIB];
    return read_file(root, pmu, ".", file, text, sizeof(text)) && wisp_cpu_set_parse(cpus, text);
}

static bool read_identity(const char *root, const char *name, struct wisp_cpu_pmu *pmu)
{
    char type[TERMS_SIZE];
    if (!read_file(root, name, ".", "type", type, sizeof(type)))
        return false;
    wisp_copy_text(pmu->name, sizeof(pmu->name), name);
    pmu->type = (uint32_t)strtoul(type, NULL, 10);
    return true;
}

/* Before Linux 4.8 no PMU has a `cpus` file, and only its name tells. */
static bool is_named_like_a_cpu_pmu(const char *name)
{
    return strcmp(name, "cpu") == 0 || strcmp(name, "v6") == 0 || strcmp(name, "v6mpcore") == 0 ||
           strncasecmp(name, "armv", strlen("armv")) == 0 || wisp_starts_with(name, "xscale") ||
           strcmp(name, "arm/armv8-pmuv3") == 0;
}

void wisp_cpu_pmus_read(const char *root, struct wisp_cpu_pmus *pmus)
{
    memset(pmus, 0, sizeof(*pmus));
    WISP_SCOPED(drop_listing) struct listing listing = list_folder(root, ".", ".");
    for (int i = 0; i < listing.count && pmus->count < WISP_MAX_CPU_PMUS; i++) {
        const char *name = listing.entries[i]->d_name;
        struct wisp_cpu_pmu pmu = {0};
        if ((read_cpus(root, name, "cpus", &pmu.cpus) || is_named_like_a_cpu_pmu(name)) &&
            read_identity(root, name, &pmu))
            pmus->items[pmus->count++] = pmu;
    }
}

const struct wisp_cpu_pmu *wisp_cpu_pmu_of(const struct wisp_cpu_pmus *pmus, unsigned cpu)
{
    for (const struct wisp_cpu_pmu *pmu = pmus->items; pmu < pmus->items + pmus->count; pmu++)
        if (wisp_cpu_set_has(&pmu->cpus, cpu) || wisp_cpu_set_count(&pmu->cpus) == 0)
            return pmu;
    return NULL;
}

bool wisp_sysfs_find_pmu(const char *root, const char *name, struct wisp_cpu_pmu *pmu)
{
    memset(pmu, 0, sizeof(*pmu));
    WISP_SCOPED(drop_listing) struct listing listing = list_folder(root, ".", ".");
    const char *found = find_in_listing(&listing, name);
    if (found && !read_cpus(root, found, "cpus", &pmu->cpus))
        read_cpus(root, found, "cpumask", &pmu->cpus);
    return found && read_identity(root, found, pmu);
}

void wisp_sysfs_each_pmu(const char *root, void (*visit)(const char *name, void *context), void *context)
{
    WISP_SCOPED(drop_listing) struct listing listing = list_folder(root, ".", ".");
    for (int i = 0; i < listing.count; i++)
        visit(listing.entries[i]->d_name, context);
}

/* Spreads `value` over the bits that a format such as "0-7,32-35" lists. False if it does not fit. */
static bool place_bits(const char *ranges, uint64_t value, uint64_t *config)
{
    struct wisp_cpu_set bits = {0}; /* spelled as a list of CPUs is */
    if (!wisp_cpu_set_parse(&bits, ranges))
        return false;
    for (unsigned bit = 0; bit < CONFIG_BITS; bit++) {
        if (wisp_cpu_set_has(&bits, bit)) {
            *config = (*config & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
            value >>= 1;
        }
    }
    return value == 0;
}

static bool encode_field(const char *root, const char *pmu, char *term, uint64_t *config, struct wisp_error *error)
{
    uint64_t value = 1;
    char *equals = strchr(term, '=');
    if (equals) {
        char *end = NULL;
        *equals = '\0';
        errno = 0;
        value = strtoull(equals + 1, &end, 0);
        if (!isdigit((unsigned char)equals[1]) || *end || errno)
            return wisp_fail(error, "%s needs a number, not '%s'", term, equals + 1);
    }
    for (char *letter = term; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);

    char format[TERMS_SIZE] = "config:0-63";
    if (strcmp(term, "config") != 0 && !read_file(root, pmu, "format", term, format, sizeof(format)))
        return wisp_fail(error, "the PMU %s has no event or field '%s'", pmu, term);
    if (!wisp_starts_with(format, "config:"))
        return value == 0 || wisp_fail(error, "%s is in %s, and only fields of config can be set", term, format);
    return place_bits(format + strlen("config:"), value, config) ||
           wisp_fail(error, "the value of %s does not fit in %s", term, format);
}

static bool encode_event(const char *root, const char *pmu, const char *name, uint64_t *config)
{
    char terms[TERMS_SIZE];
    struct wisp_error ignored;
    /* NAME.scale and NAME.unit describe the event NAME. */
    if (strchr(name, '.') || !read_file(root, pmu, "events", name, terms, sizeof(terms)))
        return false;
    *config = 0;
    char *rest = terms;
    for (char *term = NULL; (term = strsep(&rest, ","));)
        if (!encode_field(root, pmu, term, config, &ignored))
            return false;
    return true;
}

bool wisp_sysfs_find_event(const char *root, const char *pmu, const char *name, uint64_t *config)
{
    WISP_SCOPED(drop_listing) struct listing listing = list_folder(root, pmu, "events");
    const char *found = find_in_listing(&listing, name);
    return found && encode_event(root, pmu, found, config);
}

void wisp_sysfs_each_event(const char *root, const char *pmu,
                           bool (*visit)(const char *name, uint64_t config, void *context), void *context)
{
    WISP_SCOPED(drop_listing) struct listing listing = list_folder(root, pmu, "events");
    for (int i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        uint64_t config = 0;
        if (encode_event(root, pmu, name, &config) && !visit(name, config, context))
            return;
    }
}

bool wisp_sysfs_encode(const char *root, const char *pmu, const char *terms, uint64_t *config, struct wisp_error *error)
{
    char copy[TERMS_SIZE];
    wisp_copy_text(copy, sizeof(copy), terms);
    *config = 0;
    char *rest = copy;
    for (char *term = NULL; (term = strsep(&rest, ","));) {
        uint64_t named = 0;
        if (wisp_sysfs_find_event(root, pmu, term, &named))
            *config |= named;
        else if (!encode_field(root, pmu, term, config, error))
            return false;
    }
    return true;
}
