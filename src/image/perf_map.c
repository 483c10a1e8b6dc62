#include "image/perf_map.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/map.h"
#include "base/system.h"

#define MAX_CODE_SIZE (256 * WISP_MIB)
/* Lines beyond this many links are left unread. */
#define MAX_LINKS (sizeof(void *) == sizeof(uint32_t) ? 1U << 19 : 1U << 24)
/* Of all the files that bear the name in turn, so that a process cannot keep the recorder reading. */
#define MAX_READ_BYTES (2048 * (uint64_t)WISP_MIB)
/* For file systems whose times are coarse. */
#define TIME_SLACK (2 * WISP_NS_PER_SECOND)

enum {
    BLOCK_BITS = 12,
    START_TIME_FIELD = 22, /* of /proc/PID/stat, whose second is the name */
    DECIMAL = 10,
    HEXADECIMAL = 16,
};

/* A line has one for each block of addresses that it touches. */
struct link {
    uint64_t start;
    uint32_t size;
    uint32_t name_offset, name_length;
    uint32_t older; /* the block's link before this one, plus one */
};

struct wisp_perf_map {
    int folder, fd;
    char name[sizeof("perf-4294967295.map")];
    uid_t owner;
    uint64_t started_at;
    uint32_t read_size;
    uint32_t read_before; /* of files that were replaced or cut */
    bool is_within_line;  /* one that is too long, whose rest is passed over */
    WISP_VECTOR(struct link) links;
    struct wisp_map newest_link; /* of each block, plus one */
    char text[WISP_MAX_NAME_SIZE];
};

static bool read_proc(struct wisp_perf_map *map, uint32_t pid, const char *file)
{
    char path[sizeof("/proc/4294967295/status")];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/%s", pid, file);
    return wisp_read_text(path, map->text, sizeof(map->text));
}

/* The last number in a line of /proc/PID/status. */
static uint32_t last_number(char *status, const char *key, uint32_t otherwise)
{
    char *at = strstr(status, key);
    for (at = at ? at + strlen(key) : NULL; at && *at == '\t';)
        otherwise = (uint32_t)strtoul(at, &at, DECIMAL);
    return otherwise;
}

static void read_start_time(struct wisp_perf_map *map, uint32_t pid)
{
    const char *field = read_proc(map, pid, "stat") ? strrchr(map->text, ')') : NULL;
    for (unsigned i = 2; field && i < START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return;
    uint64_t since_boot = strtoull(field, NULL, DECIMAL) * (WISP_NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    uint64_t uptime = wisp_clock_ns(CLOCK_BOOTTIME);
    map->started_at = wisp_clock_ns(CLOCK_REALTIME) - WISP_MAX(uptime, wisp_now()) + since_boot;
}

struct wisp_perf_map *wisp_perf_map_new(uint32_t pid, uint64_t started_after)
{
    struct wisp_perf_map *map = calloc(1, sizeof(*map));
    if (!map)
        return NULL;
    map->fd = -1;
    map->owner = geteuid();
    map->started_at = started_after;
    read_start_time(map, pid);
    snprintf(map->text, sizeof(map->text), "/proc/%" PRIu32 "/root/tmp", pid);
    map->folder = open(map->text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (map->folder < 0)
        map->folder = open("/tmp", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (read_proc(map, pid, "status")) {
        map->owner = last_number(map->text, "\nUid:", map->owner);
        pid = last_number(map->text, "\nNSpid:", pid);
    }
    snprintf(map->name, sizeof(map->name), "perf-%" PRIu32 ".map", pid);
    return map;
}

static void forget(struct wisp_perf_map *map)
{
    wisp_drop_fd(&map->fd);
    wisp_map_free(&map->newest_link); /* the links stay, so that no number is used twice */
    map->read_before += map->read_size;
    map->read_size = 0;
    map->is_within_line = false;
}

void wisp_perf_map_free(struct wisp_perf_map *map)
{
    if (!map)
        return;
    forget(map);
    wisp_drop_fd(&map->folder);
    WISP_FREE_VECTOR(&map->links);
    free(map);
}

static bool is_trusted(const struct wisp_perf_map *map, const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_nlink == 1 && (status->st_uid == map->owner || status->st_uid == 0) &&
           wisp_timespec_ns(status->st_mtim) + TIME_SLACK >= map->started_at;
}

/* Follows a file that was replaced or cut, and keeps one that was deleted. */
static void reopen(struct wisp_perf_map *map)
{
    struct stat named;
    struct stat opened;
    if (fstatat(map->folder, map->name, &named, AT_SYMLINK_NOFOLLOW) != 0 || !is_trusted(map, &named))
        return;
    if (map->fd >= 0 && fstat(map->fd, &opened) == 0 && opened.st_ino == named.st_ino &&
        named.st_size >= map->read_size)
        return;
    forget(map);
    map->fd = openat(map->folder, map->name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (map->fd >= 0 && (fstat(map->fd, &opened) != 0 || !is_trusted(map, &opened)))
        wisp_drop_fd(&map->fd);
}

/* `line` starts at `read_size` in the file. */
static void take_line(struct wisp_perf_map *map, char *line)
{
    char *name = NULL;
    uint64_t start = strtoull(line, &name, HEXADECIMAL);
    uint64_t size = name > line && strspn(name, " \t") ? strtoull(name, &name, HEXADECIMAL) : 0;
    size_t gap = strspn(name, " \t");
    name += gap;
    size_t length = strcspn(name, "\r");
    if (size == 0 || size > MAX_CODE_SIZE || gap == 0 || length == 0)
        return;
    struct link link = {start, (uint32_t)size, map->read_size + (uint32_t)(name - line), (uint32_t)length, 0};
    for (uint64_t block = start >> BLOCK_BITS; block <= (start + size - 1) >> BLOCK_BITS; block++) {
        link.older = wisp_map_get(&map->newest_link, block, 0);
        if (map->links.count < MAX_LINKS && WISP_PUSH(&map->links, link))
            wisp_map_put(&map->newest_link, block, 0, (uint32_t)map->links.count); /* else it stays unnamed */
    }
}

/* Takes the whole lines of one block of the file. False if there were none. */
static bool read_more(struct wisp_perf_map *map)
{
    size_t room = sizeof(map->text) - 1;
    bool may_read = map->read_before + map->read_size < MAX_READ_BYTES;
    ssize_t size = may_read ? pread(map->fd, map->text, room, map->read_size) : 0;
    if (size <= 0)
        return false;
    char *line = map->text;
    for (char *end = NULL; (end = memchr(line, '\n', (size_t)(map->text + size - line))); line = end + 1) {
        *end = '\0';
        if (!map->is_within_line)
            take_line(map, line);
        map->is_within_line = false;
        map->read_size += (uint32_t)(end + 1 - line);
    }
    if (line > map->text || (size_t)size < room)
        return (size_t)size == room;
    if (map->is_within_line && map->text[0] == '\0')
        return false; /* a hole, which can be of any size at no cost */
    map->text[room] = '\0';
    if (!map->is_within_line)
        take_line(map, line);
    map->is_within_line = true;
    map->read_size += (uint32_t)room;
    return true;
}

void wisp_perf_map_update(struct wisp_perf_map *map)
{
    reopen(map);
    while (map->fd >= 0 && map->links.count < MAX_LINKS && read_more(map))
        continue;
}

uint32_t wisp_perf_map_find(const struct wisp_perf_map *map, uint64_t address)
{
    uint32_t number = wisp_map_get(&map->newest_link, address >> BLOCK_BITS, 0);
    while (number && address - map->links.items[number - 1].start >= map->links.items[number - 1].size)
        number = map->links.items[number - 1].older;
    return number;
}

bool wisp_perf_map_read(struct wisp_perf_map *map, uint32_t number, struct wisp_symbol *symbol)
{
    const struct link *link = &map->links.items[number - 1];
    *symbol = (struct wisp_symbol){link->start, link->size, map->text};
    map->text[link->name_length] = '\0';
    return wisp_read_at(map->fd, link->name_offset, map->text, link->name_length);
}
