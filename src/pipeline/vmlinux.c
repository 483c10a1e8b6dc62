#include "pipeline/vmlinux.h"

#include <fcntl.h>

/* One address in ten follows a call by chance, so this many all do at one wrong place in a hundred million. */
#define FEWEST_MATCHES 8
/* Twice the code of the biggest kernels. */
#define MAX_PLACES (2 * WISP_BARE_KERNEL_REACH / WISP_BARE_KERNEL_ALIGNMENT)

bool wisp_vmlinux_init(struct wisp_vmlinux *vmlinux, struct wisp_builds *builds, const char *path,
                       const char *recording_path, struct wisp_error *error)
{
    *vmlinux = (struct wisp_vmlinux){.builds = builds, .path = path, .recording_path = recording_path};
    vmlinux->given.files = WISP_NOTHING_LOCATED;
    struct wisp_elf *elf = &vmlinux->given.files.binary;
    if (!path)
        return true;
    if (!wisp_file_open(&elf->file, path))
        return wisp_fail_errno(error, "cannot open --vmlinux %s", path);
    if (!wisp_elf_parse(elf) || !wisp_elf_section_of_type(elf, SHT_SYMTAB))
        return wisp_fail(error,
                         "%s is no ELF file with symbols; --vmlinux needs the vmlinux at the top of the kernel's build "
                         "tree, not a zImage, Image or vmlinuz",
                         path);
    return true;
}

void wisp_vmlinux_free(struct wisp_vmlinux *vmlinux)
{
    wisp_known_build_close(&vmlinux->given);
    wisp_map_free(&vmlinux->returns);
}

static bool has_all_returns(const struct wisp_vmlinux *vmlinux)
{
    return vmlinux->returns.count >= WISP_MAX_PLACING_FRAMES;
}

static void gather_returns(struct wisp_vmlinux *vmlinux, const struct wisp_segment *segment, size_t first)
{
    for (size_t id = first; id < segment->frames.count && !has_all_returns(vmlinux); id++) {
        const struct wisp_frame_entry *frame = &segment->frames.items[id];
        if ((frame->flags & WISP_FRAME_RETURN) && segment->images.items[frame->image].kind == WISP_IMAGE_BARE_KERNEL)
            wisp_map_put(&vmlinux->returns, frame->offset, frame->flags, 1); /* one less is no harm */
    }
}

static bool skip_sample(void *context, const struct wisp_segment *segment, const struct wisp_sample *sample)
{
    (void)context, (void)segment, (void)sample;
    return true;
}

static bool gather_from_segment(void *context, const struct wisp_segment *segment)
{
    gather_returns(context, segment, 1);
    return !has_all_returns(context);
}

/* The first frames to be named are too few to go by. What goes wrong here, the real reading will report. */
static void read_ahead(struct wisp_vmlinux *vmlinux)
{
    WISP_SCOPED_FD fd = vmlinux->recording_path ? open(vmlinux->recording_path, O_RDONLY | O_CLOEXEC) : -1;
    WISP_SCOPED_MEMORY struct wisp_overview *overview = calloc(1, sizeof(*overview));
    if (fd < 0 || !overview)
        return;
    const struct wisp_reader_callbacks callbacks = {skip_sample, gather_from_segment, vmlinux};
    struct wisp_error ignored;
    wisp_read_recording(fd, vmlinux->recording_path, &callbacks, overview, &ignored);
    wisp_overview_free(overview);
}

static uint32_t count_matches(const struct wisp_vmlinux *vmlinux, struct wisp_rules *rules, uint64_t origin)
{
    uint32_t matches = 0;
    for (uint32_t i = 0; i < vmlinux->returns.capacity; i++) {
        const struct wisp_map_slot *slot = &vmlinux->returns.slots[i];
        matches += slot->value &&
                   rules->arch->follows_call(&rules->code, (struct wisp_site){origin + slot->wide, slot->narrow});
    }
    return matches;
}

struct contest {
    uint64_t origin;
    uint32_t best, second;
};

static void enter(struct contest *contest, uint64_t origin, uint32_t matches)
{
    if (matches > contest->best)
        *contest = (struct contest){origin, matches, contest->best};
    else if (origin != contest->origin)
        contest->second = WISP_MAX(contest->second, matches);
}

/* The recorder's first kernel frame lies in the code, in the aligned block at offset WISP_BARE_KERNEL_REACH. */
static void try_all_places(const struct wisp_vmlinux *vmlinux, struct wisp_rules *rules, struct contest *contest)
{
    size_t tried = 0;
    WISP_FOR_EACH (segment, &rules->code.elf->segments) {
        if (segment->type != PT_LOAD || !(segment->flags & PF_X))
            continue;
        uint64_t skew = segment->address % WISP_BARE_KERNEL_ALIGNMENT;
        for (uint64_t into = 0; into < skew + segment->file_size && tried++ < MAX_PLACES;
             into += WISP_BARE_KERNEL_ALIGNMENT) {
            uint64_t origin = segment->address - skew + into - WISP_BARE_KERNEL_REACH;
            enter(contest, origin, count_matches(vmlinux, rules, origin));
        }
    }
}

/* Not all can match: a kernel patches some of its calls at boot, and an interrupt leaves a frame after no call. */
static void place(struct wisp_vmlinux *vmlinux, const struct wisp_image_entry *image)
{
    struct wisp_rules *rules = wisp_known_build_rules(vmlinux->used);
    struct contest contest = {0};
    if (!rules || vmlinux->returns.count < FEWEST_MATCHES)
        return;
    if (image->elf_machine == EM_ARM)
        enter(&contest, 0, count_matches(vmlinux, rules, 0));
    else
        try_all_places(vmlinux, rules, &contest);
    /* A build that differs a little has much of its code in the same place. */
    double least_percent = vmlinux->is_same_build ? 50 : 90;
    if (contest.best >= FEWEST_MATCHES && wisp_percent(contest.best, vmlinux->returns.count) >= least_percent &&
        contest.best > contest.second + contest.second / 2) {
        vmlinux->origin = contest.origin;
        vmlinux->state = WISP_VMLINUX_PLACED;
    }
}

/* Refuses the given file if it is plainly not that of this kernel. */
static bool accept_given(struct wisp_vmlinux *vmlinux, const struct wisp_image_entry *image)
{
    struct wisp_elf *elf = &vmlinux->given.files.binary;
    struct wisp_build build = wisp_build_of_image(image);
    if (build.id.size > 0 ? wisp_elf_is_of_build(elf, build)
                          : !image->elf_machine || image->elf_machine == elf->machine)
        return true;
    wisp_builds_refuse(vmlinux->builds, image, vmlinux->path, wisp_format_build_of(elf, build).text);
    return false;
}

static void seek(struct wisp_vmlinux *vmlinux, const struct wisp_image_entry *image)
{
    vmlinux->state = WISP_VMLINUX_UNUSABLE;
    vmlinux->is_same_build = image->build_id.size > 0;
    if (!vmlinux->path) {
        vmlinux->used = wisp_builds_get(vmlinux->builds, image, true);
    } else if (accept_given(vmlinux, image)) {
        vmlinux->used = &vmlinux->given;
        vmlinux->given.symbols = wisp_symbols_load(&vmlinux->given.files.binary, NULL);
    }
    if (!vmlinux->used || !vmlinux->used->symbols)
        return;
    /* There the offsets are the addresses. */
    bool is_fixed = image->elf_machine == EM_ARM && vmlinux->is_same_build;
    vmlinux->state = is_fixed ? WISP_VMLINUX_PLACED : WISP_VMLINUX_UNPLACED;
    if (!is_fixed) {
        read_ahead(vmlinux);
        place(vmlinux, image);
    }
}

struct wisp_symbols *wisp_vmlinux_symbols(struct wisp_vmlinux *vmlinux, const struct wisp_segment *segment,
                                          const struct wisp_image_entry *image)
{
    uint32_t kernel_hash = wisp_hash_bytes(image->build_id.data, image->build_id.size);
    if (vmlinux->state == WISP_VMLINUX_NOT_SOUGHT) {
        vmlinux->kernel_hash = kernel_hash;
        seek(vmlinux, image);
    }
    if (kernel_hash != vmlinux->kernel_hash)
        return NULL;
    if (vmlinux->state == WISP_VMLINUX_UNPLACED) {
        uint32_t known = vmlinux->returns.count;
        gather_returns(vmlinux, segment, WISP_MAX(vmlinux->frames_seen, 1));
        vmlinux->frames_seen = segment->frames.count;
        if (vmlinux->returns.count > known)
            place(vmlinux, image);
    }
    if (vmlinux->state == WISP_VMLINUX_PLACED)
        return vmlinux->used->symbols;
    vmlinux->left_unnamed = true;
    return NULL;
}

void wisp_vmlinux_end_segment(struct wisp_vmlinux *vmlinux, const struct wisp_segment *segment)
{
    vmlinux->frames_seen = 0;
    /* A kernel with names needs no vmlinux, but whoever gave the wrong one should know. */
    WISP_FOR_EACH (image, &segment->images)
        if (vmlinux->path && image->kind == WISP_IMAGE_KERNEL)
            accept_given(vmlinux, image);
}

void wisp_vmlinux_explain(const struct wisp_vmlinux *vmlinux, struct wisp_findings *findings)
{
    const char *name = vmlinux->path ? vmlinux->path : "the vmlinux found";
    struct wisp_finding finding;
    if (vmlinux->state == WISP_VMLINUX_UNUSABLE || !vmlinux->left_unnamed)
        return;
    if (vmlinux->state == WISP_VMLINUX_PLACED) {
        wisp_finding_init(&finding, WISP_KERNEL_HIDDEN, "the stream's first frames were too few to place the kernel");
        wisp_finding_set_fix(&finding, "read the recording from a file, not from a pipe");
    } else if (!vmlinux->used->rules) {
        wisp_finding_init(&finding, WISP_KERNEL_HIDDEN, "%s has no code to tell where the kernel lay", name);
        wisp_finding_set_fix(&finding, "give --vmlinux the whole file, not its debug part");
    } else if (vmlinux->returns.count < 2 * FEWEST_MATCHES) {
        wisp_finding_init(&finding, WISP_KERNEL_HIDDEN, "%u return addresses are too few to match the kernel with %s",
                          vmlinux->returns.count, name);
        wisp_finding_set_fix(&finding, "record for longer, and with stacks");
    } else {
        wisp_finding_init(&finding, WISP_STALE_BINARY, "the calls in %s do not fit the kernel's return addresses",
                          name);
        wisp_finding_set_fix(&finding, "give --vmlinux the file of the build that ran");
    }
    wisp_finding_set_consequence(&finding, "time in the kernel is counted, but shown as [kernel]");
    wisp_finding_set_subject(&finding, WISP_KALLSYMS_SUBJECT);
    wisp_findings_add(findings, &finding);
}
