#include "pipeline/rewalk.h"

/* A process as it was at one sample, for the unwinder. */
struct view {
    struct wisp_rewalk *rewalk;
    const struct wisp_segment *segment;
    const struct wisp_process_mappings *process;
    uint64_t time;
    bool is_arm;
};

static struct wisp_process_mappings *process_of(struct wisp_rewalk *rewalk, uint32_t pid)
{
    uint32_t place = wisp_map_get(&rewalk->process_of_pid, pid, 0);
    if (!place && WISP_PUSH(&rewalk->processes, (struct wisp_process_mappings){0}) &&
        wisp_map_put(&rewalk->process_of_pid, pid, 0, (uint32_t)rewalk->processes.count))
        place = (uint32_t)rewalk->processes.count;
    return place ? &rewalk->processes.items[place - 1] : NULL;
}

static bool note_mapping(struct wisp_rewalk *rewalk, const struct wisp_mapping_note *note)
{
    struct wisp_process_mappings *process = process_of(rewalk, note->pid);
    if (!process)
        return false;
    for (size_t i = note->to ? process->live.count : 0; i > 0; i--) {
        struct wisp_mapping_note *known = &process->live.items[i - 1];
        if (known->start == note->start && known->from == note->from && known->image == note->image) {
            known->to = note->to;
            return true;
        }
    }
    return WISP_PUSH(&process->live, *note);
}

static uint32_t frame_key(const struct wisp_frame_entry *frame)
{
    return frame->image << WISP_FRAME_FLAG_BITS | frame->flags;
}

/* Takes in what the segment has gained since the last sample. False when out of memory. */
static bool catch_up(struct wisp_rewalk *rewalk, const struct wisp_segment *segment)
{
    for (; rewalk->mappings_seen < segment->mappings.count; rewalk->mappings_seen++)
        if (!note_mapping(rewalk, &segment->mappings.items[rewalk->mappings_seen]))
            return false;
    for (; rewalk->frames_seen < segment->frames.count; rewalk->frames_seen++) {
        const struct wisp_frame_entry *frame = &segment->frames.items[rewalk->frames_seen];
        if (frame->function &&
            !wisp_map_put(&rewalk->stored_frames, frame->offset, frame_key(frame), (uint32_t)rewalk->frames_seen))
            return false;
    }
    if (!rewalk->walked)
        rewalk->walked = malloc(WISP_MAX_STACK_DEPTH * sizeof(*rewalk->walked));
    if (!rewalk->frames)
        rewalk->frames = malloc(WISP_MAX_STACK_DEPTH * sizeof(*rewalk->frames));
    return rewalk->walked && rewalk->frames;
}

/* Samples come in the order of their times. */
static void forget_ended(struct wisp_process_mappings *process, uint64_t time)
{
    size_t kept = 0;
    WISP_FOR_EACH (mapping, &process->live)
        if (!mapping->to || mapping->to >= time)
            process->live.items[kept++] = *mapping;
    process->live.count = kept;
}

static const struct wisp_mapping_note *mapping_at(const struct view *view, uint64_t address)
{
    for (size_t i = view->process->live.count; i > 0; i--) {
        const struct wisp_mapping_note *mapping = &view->process->live.items[i - 1];
        /* A sample's time was rounded down. */
        if (address - mapping->start < mapping->size && mapping->from / WISP_NS_PER_US <= view->time / WISP_NS_PER_US)
            return mapping;
    }
    return NULL;
}

static bool is_generated(const struct wisp_image_entry *image)
{
    return image->kind == WISP_IMAGE_ANONYMOUS || (!image->word_size && wisp_names_generated_code(image->path));
}

/* The kernel does not announce this page, so it has no mapping. */
static bool find_arm_vectors(const struct view *view, uint64_t address, struct wisp_code_region *region)
{
    if (!view->is_arm || address - WISP_ARM_VECTORS >= WISP_ARM_VECTORS_SIZE)
        return false;
    WISP_FOR_EACH (image, &view->segment->images) {
        if (image->kind == WISP_IMAGE_BUILTIN && strcmp(image->path, "[vectors]") == 0) {
            *region = (struct wisp_code_region){WISP_ARM_VECTORS, WISP_ARM_VECTORS_SIZE, 0, image, NULL, true};
            return true;
        }
    }
    return false;
}

/* Of generated code, a recording holds only what the kernel supplies. */
static bool read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct view *view = context;
    const struct wisp_mapping_note *mapping = mapping_at(view, address);
    struct wisp_bytes contents =
        mapping ? view->segment->images.items[mapping->image].contents : (struct wisp_bytes){0};
    if (!mapping || address - mapping->start >= contents.size)
        return false;
    size_t offset = (size_t)(address - mapping->start);
    memset(bytes, 0, size);
    memcpy(bytes, contents.data + offset, WISP_MIN(size, contents.size - offset));
    return true;
}

static bool find_region(void *context, uint64_t address, struct wisp_code_region *region)
{
    const struct view *view = context;
    const struct wisp_mapping_note *mapping = mapping_at(view, address);
    if (!mapping)
        return find_arm_vectors(view, address, region);
    struct wisp_image_entry *image = &view->segment->images.items[mapping->image];
    *region =
        (struct wisp_code_region){mapping->start, mapping->size, mapping->offset, image, NULL, is_generated(image)};
    if (image->kind == WISP_IMAGE_FILE || image->kind == WISP_IMAGE_BUILTIN) {
        struct wisp_known_build *build = wisp_builds_get(view->rewalk->builds, image, true);
        view->rewalk->out_of_memory = view->rewalk->out_of_memory || !build;
        region->rules = build ? wisp_known_build_rules(build) : NULL;
    }
    return true;
}

static bool is_in_kernel(const struct wisp_image_entry *image)
{
    return image->kind == WISP_IMAGE_KERNEL || image->kind == WISP_IMAGE_BARE_KERNEL ||
           image->kind == WISP_IMAGE_MODULE || strcmp(image->path, WISP_KERNEL_PATH) == 0;
}

static const struct wisp_frame_entry *frame_of(const struct wisp_segment *segment, uint32_t stack)
{
    return &segment->frames.items[segment->stacks.items[stack].frame];
}

static size_t count_kernel_frames(const struct wisp_segment *segment, uint32_t stack)
{
    size_t count = 0;
    for (; stack >= WISP_ENDING_LIMIT && is_in_kernel(&segment->images.items[frame_of(segment, stack)->image]);
         stack = segment->stacks.items[stack].parent)
        count++;
    return count;
}

static bool is_better(const struct wisp_loose_stack *stack, const struct wisp_segment *segment,
                      const struct wisp_sample *sample)
{
    if (sample->stack < WISP_ENDING_LIMIT)
        return true;
    const struct wisp_stack_entry *stored = &segment->stacks.items[sample->stack];
    bool is_whole = stack->ending == WISP_ENDING_WHOLE;
    if (is_whole != (stored->ending == WISP_ENDING_WHOLE))
        return is_whole;
    /* A join continues only the stack that it was made for. */
    return stack->count > stored->depth && !sample->join;
}

static struct wisp_loose_frame loosen(const struct wisp_rewalk *rewalk, const struct wisp_segment *segment,
                                      const struct wisp_frame *walked)
{
    const struct wisp_image_entry *image = walked->image;
    struct wisp_loose_frame frame = {
        .entry = {.image = (uint32_t)(image - segment->images.items),
                  .offset = walked->offset,
                  .flags = (uint8_t)walked->flags},
        .function_start =
            walked->into_function == WISP_UNKNOWN_DISTANCE ? WISP_NO_START : walked->offset - walked->into_function,
    };
    uint32_t stored = wisp_map_get(&rewalk->stored_frames, frame.entry.offset, frame_key(&frame.entry));
    if (stored)
        frame.entry.function = segment->frames.items[stored].function;
    return frame;
}

bool wisp_rewalk_sample(struct wisp_rewalk *rewalk, const struct wisp_segment *segment,
                        const struct wisp_sample *sample, struct wisp_loose_stack *stack)
{
    const struct wisp_snapshot *snapshot = sample->snapshot;
    const struct wisp_unwind_arch *arch = snapshot ? wisp_unwind_arch_of(snapshot->arch) : NULL;
    if (!arch)
        return false;
    struct wisp_process_mappings *process =
        catch_up(rewalk, segment) ? process_of(rewalk, segment->threads.items[sample->thread].pid) : NULL;
    if (!process) {
        rewalk->out_of_memory = true;
        return false;
    }
    forget_ended(process, sample->time);

    size_t kernel_count = count_kernel_frames(segment, sample->stack);
    struct view view = {rewalk, segment, process, sample->time, snapshot->arch == &wisp_arch_arm};
    struct wisp_address_space space = {find_region, read_code, &view, NULL};
    struct wisp_memory memory = {.copy_address = snapshot->registers.values[snapshot->arch->sp],
                                 .copy = snapshot->stack,
                                 .big_endian = snapshot->big_endian};
    struct wisp_frames walked = {.items = rewalk->walked, .limit = WISP_MAX_STACK_DEPTH - kernel_count};
    struct wisp_walk walk;
    wisp_walk_start(&walk, arch, &snapshot->registers);
    if (kernel_count > 0 && arch->settle_site)
        walk.frame_flags |= WISP_SITE_IN_KERNEL;
    enum wisp_ending ending = wisp_walk_run(&walk, &memory, &space, &walked);
    *stack = (struct wisp_loose_stack){rewalk->frames, walked.count + kernel_count, ending};
    if (walked.count == 0 || !is_better(stack, segment, sample))
        return false;

    struct wisp_loose_frame *next = rewalk->frames + stack->count;
    for (uint32_t id = sample->stack; kernel_count-- > 0; id = segment->stacks.items[id].parent)
        *--next = (struct wisp_loose_frame){*frame_of(segment, id), WISP_NO_START};
    for (size_t i = 0; i < walked.count; i++)
        *--next = loosen(rewalk, segment, &walked.items[i]);
    return true;
}

void wisp_rewalk_end_segment(struct wisp_rewalk *rewalk)
{
    WISP_FOR_EACH (process, &rewalk->processes)
        WISP_FREE_VECTOR(&process->live);
    WISP_FREE_VECTOR(&rewalk->processes);
    wisp_map_free(&rewalk->process_of_pid);
    wisp_map_free(&rewalk->stored_frames);
    rewalk->mappings_seen = rewalk->frames_seen = 0;
}

void wisp_rewalk_free(struct wisp_rewalk *rewalk)
{
    wisp_rewalk_end_segment(rewalk);
    free(rewalk->walked);
    free(rewalk->frames);
}
