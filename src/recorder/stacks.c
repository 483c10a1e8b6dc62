#include "base/text.h"
#include "recorder/state.h"
#include "source/stack_gap.h"
#include "target/live_memory.h"

#define GAP_FILL_INTERVAL (10 * WISP_NS_PER_MS)
#define SLEEPER_COPY_SIZE (16 * WISP_KIB)

enum {
    MAX_JOIN_READS_PER_ROUND = 32,
    MAX_KERNEL_FRAMES = 1024
};

/* A thread's view of its process, for the unwinder. */
struct view {
    struct wisp_address_space space;
    struct wisp_recorder *recorder;
    struct wisp_thread *thread;
    bool is_arm;
};

void wisp_recorder_store_mapping(struct wisp_recorder *recorder, const struct wisp_process *process,
                                 const struct wisp_mapping *mapping, uint64_t to)
{
    struct wisp_mapping_message message = {
        .note = {.pid = process->pid,
                 .start = mapping->start,
                 .size = mapping->end - mapping->start,
                 .offset = mapping->offset,
                 .from = mapping->from,
                 .to = to},
        .image = mapping->image,
    };
    wisp_outbox_put(&recorder->outbox, WISP_MESSAGE_MAPPING, &message, sizeof(message));
}

static void use_mapping(struct wisp_recorder *recorder, const struct wisp_process *process,
                        struct wisp_mapping *mapping)
{
    if (mapping->stored_in == recorder->outbox.segment)
        return;
    wisp_process_prepare_image(process, mapping);
    mapping->stored_in = recorder->outbox.segment;
    wisp_recorder_store_mapping(recorder, process, mapping, 0);
}

static bool find_region(void *context, uint64_t address, struct wisp_code_region *region)
{
    const struct view *view = context;
    struct wisp_mapping *mapping = wisp_process_mapping_at(view->thread->process, address);
    if (!mapping && address - WISP_ARM_VECTORS < WISP_ARM_VECTORS_SIZE && view->is_arm) {
        *region = (struct wisp_code_region){
            WISP_ARM_VECTORS, WISP_ARM_VECTORS_SIZE, 0, view->recorder->vectors_image, NULL, true};
        return true;
    }
    if (!mapping)
        return false;
    use_mapping(view->recorder, view->thread->process, mapping);
    struct wisp_live_image *image = mapping->image;
    *region = (struct wisp_code_region){
        mapping->start, mapping->end - mapping->start, mapping->offset, image, image->rules, image->is_generated};
    return true;
}

static bool read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct view *view = context;
    return !view->recorder->settings.foreign &&
           wisp_read_process_memory(view->thread->tid, address, bytes, size) == size;
}

static void init_view(struct view *view, struct wisp_recorder *recorder, struct wisp_thread *thread,
                      const struct wisp_arch *arch)
{
    *view = (struct view){{find_region, read_code, view, NULL}, recorder, thread, arch == &wisp_arch_arm};
}

static void add_kernel_frames(const struct wisp_foreign *foreign, const struct wisp_raw_sample *sample,
                              struct wisp_frames *frames)
{
    struct wisp_addresses chain = sample->kernel_chain;
    if (chain.count == 0)
        chain = (struct wisp_addresses){&sample->ip, 1};
    for (size_t i = 0; i < chain.count && i < MAX_KERNEL_FRAMES; i++)
        frames->items[frames->count++] =
            (struct wisp_frame){.offset = chain.items[i], .flags = i ? WISP_FRAME_RETURN : 0};
    if (foreign)
        foreign->place_kernel_frames(foreign->context, frames);
}

/* The stack of one sample, as it is being made. */
struct stack {
    struct wisp_frames frames;
    size_t kernel_count;
    enum wisp_ending ending;
    uint32_t join;
};

static void fill_gap_in_stack(struct wisp_thread *thread, const struct wisp_memory *memory, uint64_t missed_address,
                              uint64_t time)
{
    uint64_t gap = wisp_stack_gap(memory);
    if (!gap || missed_address - memory->copy_address >= WISP_LONGEST_COPY || time < thread->next_gap_fill)
        return;
    thread->next_gap_fill = time + GAP_FILL_INTERVAL;
    wisp_fill_stack_gap(thread->tid, memory, gap);
}

static struct wisp_echo *echo_of(struct wisp_recorder *recorder, const struct wisp_thread *thread)
{
    struct wisp_thread_echo *own = &recorder->echoes[thread->tid % WISP_COUNT_OF(recorder->echoes)];
    if (own->mappings_serial != thread->process->mappings_serial || own->segment != recorder->outbox.segment)
        own->echo.kept.count = 0;
    own->mappings_serial = thread->process->mappings_serial;
    own->segment = recorder->outbox.segment;
    return &own->echo;
}

static void unwind_copy(const struct view *view, const struct wisp_unwind_arch *arch,
                        const struct wisp_raw_sample *sample, struct stack *stack)
{
    struct wisp_recorder *recorder = view->recorder;
    struct wisp_walk walk;
    wisp_walk_start(&walk, arch, &sample->registers);
    if (sample->in_kernel && arch->settle_site)
        walk.frame_flags |= WISP_SITE_IN_KERNEL;
    struct wisp_address_space space = view->space;
    space.echo = echo_of(recorder, view->thread);
    stack->ending = wisp_walk_run(&walk, &sample->memory, &space, &stack->frames);

    if (sample->role == WISP_OF_WAKER)
        return; /* the length of its copy is fixed */

    struct wisp_feedback *feedback = &recorder->feedback;
    feedback->stacks++;
    feedback->cut += stack->ending == WISP_ENDING_COPY_ENDED;
    uint64_t used = walk.registers.values[arch->arch->sp] - sample->memory.copy_address;
    if (used <= sample->memory.copy.size)
        feedback->deepest_need = WISP_MAX(feedback->deepest_need, (size_t)used);

    bool lacks_memory = stack->ending == WISP_ENDING_COPY_ENDED || stack->ending == WISP_ENDING_NO_STACK;
    if (!lacks_memory || sample->memory.read || view->thread->process->is_loading || recorder->settings.foreign)
        return;
    /* Without this, a short copy would be found wanting only after the gap is filled. */
    feedback->cut += stack->ending == WISP_ENDING_NO_STACK && !sample->in_kernel;
    fill_gap_in_stack(view->thread, &sample->memory, walk.missed_address, recorder->time);
    if (sample->role != WISP_OF_RUNNING)
        return;
    view->thread->has_joins = true;
    stack->join =
        wisp_joins_note_cut(&recorder->joins, view->thread->tid, &walk, &stack->frames.items[stack->frames.count - 1]);
}

static void add_user_frames(const struct view *view, const struct wisp_raw_sample *sample, struct stack *stack)
{
    const struct wisp_unwind_arch *arch = wisp_unwind_arch_of(sample->arch);
    if (arch) {
        unwind_copy(view, arch, sample, stack);
    } else if (sample->chain_is_unwound) {
        const struct wisp_foreign *foreign = view->recorder->settings.foreign;
        stack->ending =
            foreign->place_unwound_chain(foreign->context, sample->user_chain, &view->space, &stack->frames);
    } else if (sample->user_chain.count > 0) {
        stack->ending = wisp_walk_chain(sample->user_chain, &view->space, &stack->frames);
    } else {
        const uint64_t *pc = sample->in_kernel ? &sample->registers.pc : &sample->ip;
        wisp_walk_chain((struct wisp_addresses){pc, 1}, &view->space, &stack->frames);
        stack->ending = sample->registers.pc ? WISP_ENDING_NO_UNWINDER : WISP_ENDING_WALK_ENDED;
    }
}

/* Inside exec the registers are still the old program's, and its stack is gone: the kernel's frames are all there is.
 */
static void settle_exec(struct wisp_process *process, const struct wisp_raw_sample *sample, struct stack *stack)
{
    bool has_user_frames = stack->frames.count > stack->kernel_count;
    bool has_stack = sample->memory.copy.size > 0 || !sample->arch;
    if (!sample->in_kernel || (has_user_frames && (has_stack || stack->ending == WISP_ENDING_WHOLE))) {
        process->is_loading = false;
        return;
    }
    stack->frames.count = stack->kernel_count;
    stack->frames.number = 0;
    stack->ending = WISP_ENDING_WHOLE;
}

static bool may_lack_mapping(const struct stack *stack)
{
    return stack->frames.count == stack->kernel_count || stack->ending == WISP_ENDING_BAD_FRAME ||
           stack->ending == WISP_ENDING_NO_RULE;
}

static void make_stack(struct wisp_recorder *recorder, struct wisp_thread *thread, const struct wisp_raw_sample *sample,
                       struct stack *stack)
{
    struct view view;
    init_view(&view, recorder, thread, sample->arch);
    bool is_flat = recorder->settings.stacks == WISP_STACKS_NONE || sample->is_flat;
    if (sample->in_kernel)
        add_kernel_frames(recorder->settings.foreign, sample, &stack->frames);
    stack->kernel_count = stack->frames.count;

    /* Kernel threads, the idle task among them, have never mapped anything. */
    bool has_no_user_side =
        sample->kernel_thread || sample->in_interrupt || (!sample->arch && thread->process->mappings.count == 0);
    if (!sample->in_kernel || !(is_flat || has_no_user_side))
        add_user_frames(&view, sample, stack);
    if (may_lack_mapping(stack) && sample->find_new_mappings && sample->find_new_mappings(sample->context)) {
        stack->frames.count = stack->kernel_count;
        add_user_frames(&view, sample, stack);
    }
    if (thread->process->is_loading && !sample->in_interrupt)
        settle_exec(thread->process, sample, stack);
    if (stack->frames.count == 0)
        stack->frames.items[stack->frames.count++] =
            (struct wisp_frame){.image = recorder->unknown_image, .into_function = WISP_UNKNOWN_DISTANCE};
    if (is_flat)
        stack->ending = WISP_ENDING_FLAT;
}

static void count_sample(struct wisp_tally *tally, const struct wisp_raw_sample *sample, const struct stack *stack)
{
    uint32_t source = sample->source <= WISP_MAX_EVENTS ? sample->source : 0;
    tally->samples++;
    tally->samples_of[source]++;
    tally->weight_of[source] += sample->weight;
    tally->endings[stack->ending]++;

    struct wisp_live_image *image = stack->frames.items[stack->frames.count - 1].image;
    if (stack->ending > WISP_ENDING_FLAT && image && ++image->cut_stacks > tally->worst_image_cuts) {
        tally->worst_image_cuts = image->cut_stacks;
        wisp_copy_text(tally->worst_image, sizeof(tally->worst_image), image->path);
    }
}

/* Whoever unwinds a snapshot again may get further, into images that this walk never reached. */
static void use_all_mappings(struct wisp_recorder *recorder, struct wisp_process *process)
{
    if (process->all_stored_in == recorder->outbox.segment)
        return;
    WISP_FOR_EACH (mapping, &process->mappings)
        use_mapping(recorder, process, mapping);
    process->all_stored_in = recorder->outbox.segment;
}

static bool is_listed(const char *list, const char *path)
{
    size_t length = path ? strlen(path) : 0;
    for (const char *found = list; length && (found = strstr(found, path)); found++)
        if ((found == list || found[-1] == ',') && (found[length] == ',' || found[length] == '\0'))
            return true;
    return false;
}

static bool passes_filter(const char *filter, const struct wisp_process *process, const struct wisp_raw_sample *sample)
{
    if (!filter || is_listed(filter, process->executable))
        return true;
    const struct wisp_mapping *mapping = wisp_process_mapping_at(process, sample->ip);
    return sample->in_kernel ? is_listed(filter, WISP_KERNEL_PATH) : mapping && is_listed(filter, mapping->image->path);
}

static void store_sample(struct wisp_recorder *recorder, struct wisp_thread *thread, const struct wisp_raw_event *event,
                         const struct stack *stack)
{
    const struct wisp_raw_sample *sample = event->sample;
    count_sample(&recorder->tally, sample, stack);
    uint64_t weight = sample->weight;
    bool is_of_wall = recorder->settings.wall.period && sample->source == WISP_WALL_SOURCE;
    if (is_of_wall && !wisp_round_to_periods(recorder, thread, &weight))
        return;

    struct wisp_snapshot snapshot;
    bool keeps_snapshot = recorder->settings.stacks == WISP_STACKS_RAW && sample->arch && !thread->process->is_loading;
    if (keeps_snapshot) {
        snapshot =
            (struct wisp_snapshot){sample->arch, sample->registers, sample->memory.copy, sample->memory.big_endian};
        use_all_mappings(recorder, thread->process);
    }
    struct wisp_sample_message message = {
        .time = recorder->time / WISP_NS_PER_US * WISP_NS_PER_US,
        .weight = weight,
        .source = sample->source,
        .cpu = event->cpu,
        .join = stack->join,
        .ending = (uint8_t)stack->ending,
        .stands_in = sample->stands_in,
    };
    wisp_outbox_sample(&recorder->outbox, &message, thread, &stack->frames, keeps_snapshot ? &snapshot : NULL);
}

void wisp_recorder_record_sample(struct wisp_recorder *recorder, struct wisp_thread *thread,
                                 const struct wisp_raw_event *event)
{
    const struct wisp_raw_sample *sample = event->sample;
    bool is_own = sample->role == WISP_OF_RUNNING;
    bool is_paused = recorder->time >= recorder->paused_from && recorder->time < recorder->paused_until;
    if (is_own ? is_paused || !passes_filter(recorder->settings.applications.filter, thread->process, sample)
               : !wisp_waits_need_stack(recorder, thread, sample))
        return;
    struct stack stack = {.frames = {.items = recorder->frames, .limit = WISP_MAX_STACK_DEPTH}};
    wisp_outbox_follow_segments(&recorder->outbox);
    make_stack(recorder, thread, sample, &stack);
    if (is_own)
        store_sample(recorder, thread, event, &stack);
    if (recorder->settings.wall.period)
        wisp_waits_take_sample(recorder, thread, sample, &stack.frames, stack.ending);
}

/* A 64-bit kernel may run both kinds of program. */
static const struct wisp_unwind_arch *arch_at(struct view *view, uint64_t pc)
{
    struct wisp_code_region region;
    return find_region(view, pc, &region) && region.rules ? region.rules->arch : NULL;
}

/* New code can take longer to analyse than the thread sleeps, so the top of the stack is copied first. */
static enum wisp_ending walk_sleeper(struct view *view, const struct wisp_unwind_arch *arch,
                                     const struct wisp_registers *registers, struct wisp_memory copy,
                                     struct wisp_frames *frames, uint64_t *read_at)
{
    struct wisp_live_memory live;
    struct wisp_walk walk;
    wisp_live_memory_init(&live, view->thread->tid);
    live.memory.copy_address = copy.copy_address;
    live.memory.copy = copy.copy;
    view->is_arm = arch->arch == &wisp_arch_arm;
    wisp_walk_start(&walk, arch, registers);
    enum wisp_ending ending = wisp_walk_run(&walk, &live.memory, &view->space, frames);
    if (live.size > 0)
        *read_at = wisp_now();
    return ending;
}

uint64_t wisp_recorder_unwind_sleeper(struct wisp_recorder *recorder, struct wisp_thread *thread,
                                      const struct wisp_sleep *sleep, struct wisp_held_stack *held)
{
    uint8_t top[SLEEPER_COPY_SIZE];
    struct wisp_memory copy = {.copy_address = sleep->sp,
                               .copy = {top, wisp_read_process_memory(thread->tid, sleep->sp, top, sizeof(top))}};
    uint64_t read_at = wisp_now();

    struct view view;
    init_view(&view, recorder, thread, NULL);
    struct wisp_frames frames = {.items = recorder->frames, .limit = WISP_MAX_STACK_DEPTH};
    const struct wisp_unwind_arch *arch = arch_at(&view, sleep->pc);
    bool is_flat = recorder->settings.stacks == WISP_STACKS_NONE;
    enum wisp_ending ending = is_flat ? WISP_ENDING_FLAT : WISP_ENDING_NO_UNWINDER;
    if (arch && !is_flat) {
        struct wisp_registers registers = {.pc = sleep->pc, .known = 1U << arch->arch->sp};
        registers.values[arch->arch->sp] = sleep->sp;
        ending = walk_sleeper(&view, arch, &registers, copy, &frames, &read_at);
    } else {
        wisp_walk_chain((struct wisp_addresses){&sleep->pc, 1}, &view.space, &frames);
    }
    wisp_hold_stack(held, &recorder->images, &frames, ending);
    return read_at;
}

static void read_join(struct wisp_recorder *recorder, struct wisp_join *join, struct wisp_thread *thread)
{
    struct view view;
    struct wisp_live_memory live;
    init_view(&view, recorder, thread, join->walk.arch->arch);
    wisp_live_memory_init(&live, thread->tid);
    struct wisp_frames frames = {.items = recorder->frames, .limit = WISP_MAX_STACK_DEPTH};
    enum wisp_join_news news = wisp_joins_read(&recorder->joins, join, &live.memory, &view.space, &frames);

    struct wisp_outbox *outbox = &recorder->outbox;
    if (news == WISP_JOIN_COUNTS && join->stored_in != outbox->segment) {
        wisp_outbox_join(outbox, join->serial, frames.items + 1, frames.count - 1);
        join->stored_in = outbox->segment;
    } else if (news == WISP_JOIN_WITHDRAWN && join->stored_in == outbox->segment) {
        wisp_outbox_join(outbox, join->serial, NULL, 0);
    }
}

void wisp_recorder_read_joins(struct wisp_recorder *recorder)
{
    for (int reads = 0; reads < MAX_JOIN_READS_PER_ROUND; reads++) {
        struct wisp_join *join = wisp_joins_next_fresh(&recorder->joins);
        if (!join)
            break;
        struct wisp_thread *thread = wisp_processes_find(&recorder->processes, join->tid);
        if (thread && !thread->exited_at)
            read_join(recorder, join, thread);
        /* One sample at a place is no reason to hurry: many cuts, such as those in an exiting process, never recur. */
        recorder->feedback.wants_haste = recorder->feedback.wants_haste || join->samples > 1;
    }
    recorder->tally.joined = recorder->joins.joined_samples;
}
