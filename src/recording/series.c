#include "recording/series.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/vector.h"

#define SUFFIX ".wisp"

struct numbers {
    uint64_t *items;
    size_t count, capacity;
};

static size_t stem_length(const char *path)
{
    return strlen(path) - (wisp_ends_with(path, SUFFIX) ? strlen(SUFFIX) : 0);
}

static void name_file(const struct wisp_file_series *series, uint64_t number, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%.*s.%06" PRIu64 SUFFIX, (int)stem_length(series->path), series->path, number);
}

/* Of the files that are there, rising. */
static void list_numbers(const struct wisp_file_series *series, struct numbers *numbers)
{
    char path[PATH_MAX];
    const char *name = wisp_base_name(series->path);
    size_t before_number = stem_length(name) + 1;
    snprintf(path, sizeof(path), "%.*s.", (int)(name - series->path), series->path);
    DIR *folder = opendir(path);
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
        if (strlen(entry->d_name) <= before_number || !isdigit((unsigned char)entry->d_name[before_number]))
            continue;
        uint64_t number = strtoull(entry->d_name + before_number, NULL, 10);
        name_file(series, number, path);
        if (strcmp(wisp_base_name(path), entry->d_name) == 0 && !WISP_PUSH(numbers, number))
            break;
    }
    if (folder)
        closedir(folder);
    WISP_SORT(numbers, wisp_compare_keys);
}

bool wisp_series_create(struct wisp_file_series *series, struct wisp_output *output, struct wisp_error *error)
{
    struct numbers numbers = {0};
    list_numbers(series, &numbers);
    if (numbers.count > 0)
        series->number = WISP_MAX(series->number, numbers.items[numbers.count - 1]);
    WISP_FREE_VECTOR(&numbers);
    name_file(series, ++series->number, series->latest);
    return wisp_output_open(output, series->latest, error);
}

void wisp_series_prune(const struct wisp_file_series *series, uint64_t expected_bytes)
{
    struct numbers numbers = {0};
    list_numbers(series, &numbers);
    uint64_t bytes = 0;
    for (size_t age = 0; age < numbers.count; age++) {
        char path[PATH_MAX];
        struct stat status;
        name_file(series, numbers.items[numbers.count - 1 - age], path);
        if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        bytes += WISP_MAX((uint64_t)status.st_size, age == 0 ? expected_bytes : 0);
        bool is_too_many = series->most_files && age >= series->most_files;
        if (age > 0 && (is_too_many || (series->most_bytes && bytes > series->most_bytes)))
            unlink(path);
    }
    WISP_FREE_VECTOR(&numbers);
}
