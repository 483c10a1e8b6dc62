#include "recorder/processes.h"

#include <inttypes.h>
#include <limits.h>

#include "base/text.h"

#define KEEP_EXITED (100 * WISP_NS_PER_MS)
#define UNKNOWN_NAME "[unknown]"
#define DELETED_SUFFIX " (deleted)"

struct wisp_thread *wisp_processes_find(const struct wisp_processes *processes, uint32_t tid)
{
    uint32_t place = wisp_map_get(&processes->by_tid, tid, 0);
    return place ? processes->threads.items[place - 1] : NULL;
}

static void end_mapping(struct wisp_processes *processes, const struct wisp_process *process,
                        const struct wisp_mapping *mapping)
{
    processes->mapping_ended(processes->context, process, mapping);
    wisp_images_release(processes->images, mapping->image);
}

static void unmap_all(struct wisp_processes *processes, struct wisp_process *process)
{
    WISP_FOR_EACH (mapping, &process->mappings)
        end_mapping(processes, process, mapping);
    WISP_FREE_VECTOR(&process->mappings);
    process->mappings_serial = ++processes->last_serial;
    if (process->anonymous)
        wisp_images_release(processes->images, process->anonymous);
    process->anonymous = NULL;
}

static void remove_thread(struct wisp_processes *processes, struct wisp_thread *thread)
{
    if (thread->wait || thread->has_joins)
        processes->thread_ended(processes->context, thread);
    struct wisp_thread *last = processes->threads.items[--processes->threads.count];
    last->place = thread->place;
    processes->threads.items[last->place - 1] = last;
    wisp_map_probe(&processes->by_tid, last->tid, 0)->value = last->place;
    wisp_map_remove(&processes->by_tid, thread->tid, 0);

    if (--thread->process->thread_count == 0) {
        unmap_all(processes, thread->process);
        free(thread->process->executable);
        free(thread->process);
    }
    free(thread);
}

/* With no `process`, it is the main thread of a new one. */
static struct wisp_thread *add_thread(struct wisp_processes *processes, uint32_t tid, struct wisp_process *process)
{
    struct wisp_process *made = process ? NULL : calloc(1, sizeof(*made));
    struct wisp_thread *thread = calloc(1, sizeof(*thread));
    uint32_t place = (uint32_t)processes->threads.count + 1;
    if (!thread || !(process || made) || !WISP_RESERVE(&processes->threads, place) ||
        !wisp_map_put(&processes->by_tid, tid, 0, place)) {
        free(made);
        free(thread);
        return NULL;
    }
    if (made) {
        made->pid = tid;
        made->is_of_target = tid == processes->target_pid;
        wisp_copy_text(made->name, sizeof(made->name), tid == 0 ? "swapper" : UNKNOWN_NAME);
        process = made;
    }
    *thread = (struct wisp_thread){.tid = tid, .serial = ++processes->last_serial, .process = process, .place = place};
    memcpy(thread->name, process->name, sizeof(thread->name));
    process->thread_count++;
    processes->threads.items[processes->threads.count++] = thread;
    return thread;
}

/* A process is found through its main thread, whose entry stays for as long as any of its threads does. */
struct wisp_thread *wisp_processes_get(struct wisp_processes *processes, uint32_t pid, uint32_t tid)
{
    struct wisp_thread *thread = wisp_processes_find(processes, tid);
    if (thread && thread->process->pid == pid)
        return thread;
    if (thread)
        remove_thread(processes, thread);

    struct wisp_thread *leader = wisp_processes_find(processes, pid);
    if (leader && leader->process->pid != pid) {
        remove_thread(processes, leader);
        leader = NULL;
    }
    if (!leader)
        leader = add_thread(processes, pid, NULL);
    return leader && tid != pid ? add_thread(processes, tid, leader->process) : leader;
}

/* An exec ends all other threads, but the one that called it takes the main one's number without an exit. */
static void drop_other_threads(struct wisp_processes *processes, const struct wisp_thread *survivor)
{
    for (size_t i = processes->threads.count; i > 0 && survivor->process->thread_count > 1; i--) {
        struct wisp_thread *thread = processes->threads.items[i - 1];
        if (thread->process == survivor->process && thread != survivor)
            remove_thread(processes, thread);
    }
}

struct wisp_thread *wisp_processes_rename(struct wisp_processes *processes, const struct wisp_raw_event *event)
{
    struct wisp_thread *thread = wisp_processes_get(processes, event->pid, event->tid);
    if (!thread)
        return NULL;
    struct wisp_process *process = thread->process;
    wisp_copy_text(thread->name, sizeof(thread->name), event->name.text);
    thread->serial = ++processes->last_serial;
    if (event->tid == event->pid) {
        memcpy(process->name, thread->name, sizeof(process->name));
        process->knows_executable = false; /* before Linux 3.16 an exec looks like any other new name */
    }
    if (event->name.by_exec) {
        drop_other_threads(processes, thread);
        unmap_all(processes, process);
        thread->exited_at = 0;
        process->is_loading = true;
        free(process->executable);
        process->executable = NULL;
    }
    return thread;
}

static bool inherit_mappings(struct wisp_process *child, const struct wisp_process *parent, uint64_t time)
{
    if (!WISP_RESERVE(&child->mappings, parent->mappings.count))
        return false;
    WISP_FOR_EACH (mapping, &parent->mappings) {
        struct wisp_mapping *copy = &child->mappings.items[child->mappings.count++];
        *copy = *mapping;
        copy->from = time;
        copy->stored_in = 0;
        copy->image->references++;
    }
    child->is_of_target |= parent->is_of_target;
    child->refreshed_after_loss = parent->refreshed_after_loss;
    child->knows_executable = parent->knows_executable;
    free(child->executable);
    child->executable = parent->executable ? strdup(parent->executable) : NULL;
    return child->executable || !parent->executable;
}

struct wisp_thread *wisp_processes_fork(struct wisp_processes *processes, const struct wisp_raw_event *event,
                                        uint64_t time)
{
    struct wisp_thread *stale = wisp_processes_find(processes, event->tid);
    if (stale)
        remove_thread(processes, stale);
    struct wisp_thread *thread = wisp_processes_get(processes, event->pid, event->tid);
    const struct wisp_thread *parent = wisp_processes_find(processes, event->parent.tid);
    if (!thread || !parent || parent == thread)
        return thread;

    memcpy(thread->name, parent->name, sizeof(thread->name));
    if (event->tid != event->pid || parent->process == thread->process)
        return thread;
    thread->process->parent_pid = parent->process->pid;
    thread->process->mappings_serial = ++processes->last_serial;
    memcpy(thread->process->name, parent->name, sizeof(thread->process->name));
    return inherit_mappings(thread->process, parent->process, time) ? thread : NULL;
}

void wisp_processes_exit(struct wisp_processes *processes, uint32_t tid, uint64_t time)
{
    struct wisp_thread *thread = wisp_processes_find(processes, tid);
    time = WISP_MAX(time, 1);
    if (thread && WISP_PUSH(&processes->exited, (struct wisp_exited_thread){tid, time}))
        thread->exited_at = time;
}

void wisp_processes_forget_exited(struct wisp_processes *processes, uint64_t time)
{
    size_t kept = 0;
    WISP_FOR_EACH (exited, &processes->exited) {
        struct wisp_thread *thread = wisp_processes_find(processes, exited->tid);
        if (!thread || thread->exited_at != exited->time)
            continue;
        bool leads_others = thread->tid == thread->process->pid && thread->process->thread_count > 1;
        if (leads_others || time < exited->time + KEEP_EXITED)
            processes->exited.items[kept++] = *exited;
        else
            remove_thread(processes, thread);
    }
    processes->exited.count = kept;
}

void wisp_processes_destroy(struct wisp_processes *processes)
{
    while (processes->threads.count > 0)
        remove_thread(processes, processes->threads.items[processes->threads.count - 1]);
    WISP_FREE_VECTOR(&processes->threads);
    WISP_FREE_VECTOR(&processes->exited);
    wisp_map_free(&processes->by_tid);
}

struct wisp_mapping *wisp_process_mapping_at(const struct wisp_process *process, uint64_t address)
{
    size_t count = WISP_COUNT_UP_TO(&process->mappings, address);
    return count > 0 && address < process->mappings.items[count - 1].end ? &process->mappings.items[count - 1] : NULL;
}

void wisp_process_prepare_image(const struct wisp_process *process, const struct wisp_mapping *mapping)
{
    if (mapping->image->prepared)
        return;
    if (mapping->image->foreign) {
        mapping->image->foreign->prepare(mapping->image);
        return;
    }
    struct wisp_mapped_file mapped = {
        .pid = process->pid,
        .parent_pid = process->parent_pid,
        .start = mapping->start,
        .end = mapping->end,
        .path = mapping->image->path,
        .identity = mapping->file,
    };
    wisp_image_prepare(mapping->image, &mapped);
}

/* What is left of an old mapping beside a new one begins a life of its own. */
static struct wisp_mapping remnant(const struct wisp_mapping *old, uint64_t start, uint64_t end, uint64_t time)
{
    old->image->references++;
    return (struct wisp_mapping){start, end, old->offset + (start - old->start), time, old->image, old->file, 0};
}

/* There must be room for two more mappings. */
static void insert_mapping(struct wisp_processes *processes, struct wisp_process *process,
                           const struct wisp_mapping *added)
{
    struct wisp_mapping *items = process->mappings.items;
    size_t first = WISP_COUNT_UP_TO(&process->mappings, added->start);
    if (first > 0 && items[first - 1].end > added->start)
        first--;
    size_t after = WISP_COUNT_UP_TO(&process->mappings, added->end - 1);

    struct wisp_mapping replacements[3];
    size_t count = 0;
    if (first < after && items[first].start < added->start)
        replacements[count++] = remnant(&items[first], items[first].start, added->start, added->from);
    replacements[count++] = *added;
    if (first < after && items[after - 1].end > added->end)
        replacements[count++] = remnant(&items[after - 1], added->end, items[after - 1].end, added->from);

    for (size_t i = first; i < after; i++)
        end_mapping(processes, process, &items[i]);
    memmove(items + first + count, items + after, (process->mappings.count - after) * sizeof(*items));
    memcpy(items + first, replacements, count * sizeof(*items));
    process->mappings.count = process->mappings.count + count - (after - first);
    process->all_stored_in = 0;
}

static struct wisp_live_image *anonymous_image(struct wisp_process *process)
{
    if (!process->anonymous)
        process->anonymous = wisp_image_new(WISP_IMAGE_ANONYMOUS, "[anon]", process->pid);
    if (process->anonymous)
        process->anonymous->references++;
    return process->anonymous;
}

static bool is_known_already(const struct wisp_process *process, const struct wisp_mapping *mapping)
{
    const struct wisp_mapping *known = wisp_process_mapping_at(process, mapping->start);
    return known && known->end >= mapping->end && known->file.inode == mapping->file.inode &&
           known->offset + (mapping->start - known->start) == mapping->offset;
}

/* An exec maps the executable first. /proc knows it too, but by now the process may have ended or moved on. */
static void note_executable(struct wisp_processes *processes, struct wisp_process *process,
                            const struct wisp_raw_map *map)
{
    char path[PATH_MAX] = "";
    char link[sizeof("/proc/4294967295/exe")];
    snprintf(link, sizeof(link), "/proc/%" PRIu32 "/exe", process->pid);
    bool has_its_name = wisp_starts_with(wisp_base_name(map->path), process->name);
    bool comes_with_exec = !map->preexisting && (process->is_loading || has_its_name);
    if (comes_with_exec || readlink(link, path, sizeof(path) - 1) < 0) {
        if (!comes_with_exec && !has_its_name)
            return;
        wisp_copy_text(path, sizeof(path), map->path);
    }
    process->knows_executable = true;
    if (wisp_ends_with(path, DELETED_SUFFIX))
        path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
    free(process->executable);
    process->executable = strdup(path);
    WISP_FOR_EACH (thread, &processes->threads)
        if ((*thread)->process == process)
            (*thread)->serial = ++processes->last_serial;
}

struct wisp_thread *wisp_processes_map(struct wisp_processes *processes, const struct wisp_raw_event *event,
                                       uint64_t time, uint64_t wall_time)
{
    const struct wisp_raw_map *map = &event->map;
    struct wisp_thread *thread = wisp_processes_get(processes, event->pid, event->tid);
    if (!thread || !WISP_RESERVE(&thread->process->mappings, thread->process->mappings.count + 2))
        return NULL;
    struct wisp_process *process = thread->process;
    bool is_anonymous = wisp_is_anonymous_path(map->path);
    if (processes->notes_executables && !process->knows_executable && !is_anonymous && map->path[0] == '/')
        note_executable(processes, process, map);
    struct wisp_mapping mapping = {.start = map->start, .end = map->start + map->size, .from = time, .file = map->file};
    if (is_anonymous)
        mapping.offset = map->start;
    else if (map->path[0] != '[')
        mapping.offset = map->offset;
    if (mapping.end <= mapping.start || (map->preexisting && is_known_already(process, &mapping)))
        return thread;

    process->mappings_serial = ++processes->last_serial;
    struct wisp_mapped_file mapped = {process->pid,
                                      process->parent_pid,
                                      mapping.start,
                                      mapping.end,
                                      map->path,
                                      map->file,
                                      map->preexisting ? 0 : wall_time};
    if (processes->foreign)
        mapping.image = processes->foreign->image_of(processes->foreign->context, event, &mapping.offset);
    else if (is_anonymous)
        mapping.image = anonymous_image(process);
    else
        mapping.image = wisp_images_get(processes->images, &mapped, map->preexisting, &mapping.offset);
    if (!mapping.image)
        return NULL;
    insert_mapping(processes, process, &mapping);
    return thread;
}
