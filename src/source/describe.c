#include "source/describe.h"

#include "target/proc.h"

struct description {
    struct wisp_raw_event event;
    const struct wisp_raw_sink *sink;
};

static void describe_mapping(void *context, const struct wisp_proc_mapping *mapping)
{
    struct description *description = context;
    if (!mapping->executable)
        return;
    description->event.map = (struct wisp_raw_map){
        .start = mapping->start,
        .size = mapping->end - mapping->start,
        .offset = mapping->offset,
        .path = mapping->path,
        .file = mapping->file,
        .preexisting = true,
    };
    wisp_raw_send(description->sink, &description->event);
}

void wisp_describe_process(uint32_t pid, uint64_t time, const struct wisp_raw_sink *sink)
{
    struct wisp_ids tids = {0};
    wisp_list_threads(pid, &tids);
    WISP_FOR_EACH (tid, &tids) {
        struct wisp_task_status status;
        if (!wisp_read_task_status(pid, *tid, &status))
            continue;
        struct wisp_raw_event name = {.kind = WISP_RAW_NAME, .time = time, .pid = pid, .tid = *tid};
        name.name.text = status.name;
        wisp_raw_send(sink, &name);
    }
    WISP_FREE_VECTOR(&tids);
    wisp_describe_mappings(pid, time, sink);
}

void wisp_describe_mappings(uint32_t pid, uint64_t time, const struct wisp_raw_sink *sink)
{
    struct description description = {{.kind = WISP_RAW_MAP, .time = time, .pid = pid, .tid = pid}, sink};
    wisp_visit_mappings(pid, describe_mapping, &description);
}

void wisp_describe_all_processes(uint64_t time, const struct wisp_raw_sink *sink)
{
    struct wisp_ids pids = {0};
    wisp_list_processes(&pids);
    WISP_FOR_EACH (pid, &pids)
        wisp_describe_process(*pid, time, sink);
    WISP_FREE_VECTOR(&pids);
}
