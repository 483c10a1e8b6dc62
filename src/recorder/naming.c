#include "recorder/naming.h"

#include <sys/utsname.h>

#include "image/locate.h"
#include "recorder/generated.h"

#define MODULES_CHECK_INTERVAL (500 * WISP_NS_PER_MS)
/* Where x86-64 has the kernel's own code. All else lies at nearly fixed addresses, and would give its place away. */
#define X86_64_KERNEL_START UINT64_C(0xffffffff80000000)
#define X86_64_KERNEL_END UINT64_C(0xffffffffc0000000)

static void describe_elf(struct wisp_live_image *image, struct wisp_image_entry *entry)
{
    struct wisp_elf *elf = &image->elf;
    entry->build_id = wisp_build_id_bytes(&elf->build_id);
    entry->elf_machine = elf->machine;
    entry->word_size = elf->word_size;
    if (!elf->copied_from)
        entry->file_size = elf->file.size;
    if (elf->build_id.size == 0 && !image->code_checksum)
        image->code_checksum = wisp_elf_code_checksum(elf);
    entry->code_checksum = image->code_checksum;
    WISP_FOR_EACH (segment, &elf->segments)
        if (segment->type == PT_LOAD && (segment->flags & PF_X) && entry->range_count < WISP_MAX_CODE_RANGES)
            entry->ranges[entry->range_count++] =
                (struct wisp_code_range){segment->offset, segment->address, segment->file_size};
}

static void report_trouble(struct wisp_namer *namer, struct wisp_live_image *image)
{
    bool was_overwritten = image->trouble == WISP_MAPPED_OVERWRITTEN || image->elf.file.changed;
    bool has_no_file = image->kind == WISP_IMAGE_FILE && !wisp_elf_is_parsed(&image->elf) && !image->is_generated;
    if (image->reported || image->foreign || !(was_overwritten || has_no_file))
        return;
    image->reported = true;

    struct wisp_finding finding;
    if (was_overwritten) {
        wisp_finding_init(&finding, WISP_STALE_BINARY, "%s was overwritten while it was mapped", image->path);
        wisp_finding_set_consequence(&finding, "some of its code has no names, and stacks through it may be cut short");
        wisp_finding_set_fix(&finding, "replace such a file with mv or install, which leave the old one intact");
    } else if (image->trouble == WISP_MAPPED_UNREADABLE) {
        wisp_finding_init(&finding, WISP_NO_SYMBOLS, "%s cannot be read", image->path);
        wisp_finding_set_consequence(&finding, "its code has no names, and stacks through it are cut short");
        wisp_finding_set_fix(&finding, "make it readable, or run wisprof with sudo");
    } else {
        wisp_finding_init(&finding, WISP_STALE_BINARY,
                          "%s was deleted, replaced or out of reach before it could be read", image->path);
    }
    wisp_finding_set_subject(&finding, image->path);
    wisp_writer_finding(namer->writer, &finding);
}

uint32_t wisp_namer_image(struct wisp_namer *namer, struct wisp_live_image *image)
{
    if (image->id_segment == namer->segment)
        return image->id;
    struct wisp_image_entry entry = {.kind = image->kind, .path = image->path, .pid = image->pid};
    if (image->foreign)
        entry = image->foreign->entry;
    if (wisp_elf_is_parsed(&image->elf))
        describe_elf(image, &entry);
    if (namer->keeps_contents && image->kind == WISP_IMAGE_BUILTIN && image->elf.file.memory) {
        entry.contents = (struct wisp_bytes){image->elf.file.memory, (size_t)image->elf.file.size};
        while (entry.contents.size > 0 && entry.contents.data[entry.contents.size - 1] == 0)
            entry.contents.size--;
    }
    image->id = wisp_writer_image(namer->writer, &entry);
    image->id_segment = namer->segment;
    return image->id;
}

/* False if nothing is known of the function, not even its start. */
static bool find_function(struct wisp_live_image *image, const struct wisp_frame *frame,
                          struct wisp_function_entry *function)
{
    uint64_t offset = wisp_lookup_offset(frame->offset, frame->flags);
    uint64_t address = 0;
    if (image->foreign && image->foreign->find_function(image, offset, function))
        return true;
    if (!wisp_elf_is_parsed(&image->elf) || !wisp_elf_code_address(&image->elf, offset, &address))
        return false;
    if (!image->symbols)
        image->symbols = wisp_symbols_load(&image->elf, wisp_elf_is_parsed(&image->debug) ? &image->debug : NULL);

    struct wisp_symbol symbol = {.start = WISP_UNKNOWN_START, .name = ""};
    if (frame->into_function != WISP_UNKNOWN_DISTANCE)
        symbol.start = address + (frame->offset - offset) - frame->into_function;
    if (image->symbols)
        wisp_symbols_find(image->symbols, address, symbol.start, &symbol);
    *function = (struct wisp_function_entry){image->id, offset - (address - symbol.start), symbol.size, symbol.name};
    return symbol.start != WISP_UNKNOWN_START;
}

__attribute__((noinline)) static uint32_t new_user_frame(struct wisp_namer *namer, const struct wisp_frame *frame)
{
    struct wisp_live_image *image = frame->image;
    struct wisp_function_entry function;
    bool found = find_function(image, frame, &function);
    report_trouble(namer, image);
    return wisp_writer_frame(namer->writer, image->id, frame->offset, (uint8_t)frame->flags, found ? &function : NULL);
}

static inline uint32_t user_frame(struct wisp_namer *namer, const struct wisp_frame *frame)
{
    struct wisp_live_image *image = frame->image;
    uint32_t image_id = image->id_segment == namer->segment ? image->id : wisp_namer_image(namer, image);
    if (image->kind == WISP_IMAGE_ANONYMOUS && !image->foreign)
        return wisp_generated_frame(namer, image_id, frame);
    uint32_t id = wisp_writer_find_frame(namer->writer, image_id, frame->offset, (uint8_t)frame->flags);
    return id ? id : new_user_frame(namer, frame);
}

static const struct wisp_arch *machine_arch(void)
{
    struct utsname names;
    return uname(&names) == 0 ? wisp_arch_of_machine(names.machine) : NULL;
}

static struct wisp_kernel *take_spare_kernel(struct wisp_namer *namer)
{
    struct wisp_kernel *spare = namer->spare_kernel ? *namer->spare_kernel : NULL;
    if (!spare)
        return NULL;
    *namer->spare_kernel = NULL;
    if (wisp_kernel_visibility(spare) == WISP_KERNEL_VISIBLE && !wisp_kernel_is_outdated(spare))
        return spare;
    wisp_kernel_free(spare);
    return NULL;
}

static void load_kernel(struct wisp_namer *namer)
{
    wisp_kernel_free(namer->kernel);
    namer->kernel = take_spare_kernel(namer);
    if (!namer->kernel)
        namer->kernel = wisp_kernel_load("/proc");
    namer->kernel_checked_at = wisp_now();
    if (!namer->kernel || wisp_kernel_visibility(namer->kernel) == WISP_KERNEL_VISIBLE)
        return;

    struct wisp_finding finding;
    const char *fix = "use a kernel built with CONFIG_KALLSYMS=y";
    if (wisp_kernel_visibility(namer->kernel) == WISP_KERNEL_NO_KALLSYMS) {
        wisp_finding_init(&finding, WISP_KERNEL_HIDDEN, "this kernel has no /proc/kallsyms");
    } else {
        wisp_finding_init(&finding, WISP_KERNEL_HIDDEN,
                          "/proc/kallsyms hides the kernel's addresses (kernel.kptr_restrict is %ld)",
                          wisp_read_number("/proc/sys/kernel/kptr_restrict", 0));
        fix = "run: sudo sysctl kernel.kptr_restrict=0";
    }
    if (machine_arch())
        wisp_finding_set_fix(&finding, "add --vmlinux FILE (%s) to the report, or %s",
                             wisp_format_build((struct wisp_build){.id = wisp_kernel_build_id(namer->kernel)}).text,
                             fix);
    else
        wisp_finding_set_fix(&finding, "%s", fix);
    wisp_finding_set_consequence(&finding, "time in the kernel is counted, but all under [kernel]");
    wisp_finding_set_subject(&finding, WISP_KALLSYMS_SUBJECT);
    wisp_writer_finding(namer->writer, &finding);
}

static const struct wisp_kernel_part *kernel_part_at(struct wisp_namer *namer, uint64_t address)
{
    if (!namer->kernel)
        load_kernel(namer);
    const struct wisp_kernel_part *part = namer->kernel ? wisp_kernel_part_at(namer->kernel, address) : NULL;
    if (!namer->kernel || (part && !part->is_module) || wisp_now() - namer->kernel_checked_at < MODULES_CHECK_INTERVAL)
        return part;
    namer->kernel_checked_at = wisp_now();
    if (!wisp_kernel_is_outdated(namer->kernel))
        return part;
    load_kernel(namer);
    wisp_map_free(&namer->kernel_frames);
    return namer->kernel ? wisp_kernel_part_at(namer->kernel, address) : NULL;
}

/* Stacks are named from the outermost frame, so the first address is of entry code, which is never a module's. */
static void anchor_bare_kernel(struct wisp_namer *namer, const struct wisp_arch *arch, uint64_t address)
{
    /* An arm64 kernel can pose as a 32-bit one. */
    namer->bare_arch = arch == &wisp_arch_arm && address > UINT32_MAX ? &wisp_arch_arm64 : arch;
    if (namer->bare_arch != &wisp_arch_arm)
        namer->bare_origin = address - address % WISP_BARE_KERNEL_ALIGNMENT - WISP_BARE_KERNEL_REACH;
}

/* False if the address cannot be stored without a hint of where the kernel lies. */
static bool is_in_bare_kernel(struct wisp_namer *namer, uint64_t address)
{
    if (!namer->kernel || wisp_kernel_visibility(namer->kernel) == WISP_KERNEL_VISIBLE)
        return false;
    const struct wisp_arch *arch = namer->bare_arch ? namer->bare_arch : machine_arch();
    if (!arch || (arch == &wisp_arch_x86_64 && (address < X86_64_KERNEL_START || address >= X86_64_KERNEL_END)))
        return false;
    if (!namer->bare_arch)
        anchor_bare_kernel(namer, arch, address);
    return namer->bare_arch == &wisp_arch_arm || address - namer->bare_origin < 2 * WISP_BARE_KERNEL_REACH;
}

static uint32_t bare_kernel_frame(struct wisp_namer *namer, const struct wisp_frame *frame)
{
    struct wisp_image_entry entry = {
        .kind = WISP_IMAGE_BARE_KERNEL,
        .path = WISP_KERNEL_PATH,
        .build_id = wisp_kernel_build_id(namer->kernel),
        .elf_machine = namer->bare_arch->elf_machine,
        .word_size = namer->bare_arch->word_size,
    };
    bool is_thumb = namer->bare_arch == &wisp_arch_arm && (frame->offset & 1);
    return wisp_writer_frame(namer->writer, wisp_writer_image(namer->writer, &entry),
                             frame->offset - is_thumb - namer->bare_origin,
                             (uint8_t)(frame->flags | (is_thumb ? WISP_FRAME_THUMB : 0U)), NULL);
}

/* Only offsets are stored. An address in no known part becomes offset 0, so as not to reveal where the kernel lies. */
static uint32_t new_kernel_frame(struct wisp_namer *namer, const struct wisp_frame *frame)
{
    uint64_t address = wisp_lookup_offset(frame->offset, frame->flags);
    const struct wisp_kernel_part *part = kernel_part_at(namer, address);
    if (!part && is_in_bare_kernel(namer, address))
        return bare_kernel_frame(namer, frame);
    struct wisp_image_entry entry = {.kind = WISP_IMAGE_UNKNOWN, .path = WISP_KERNEL_PATH};
    if (!part)
        return wisp_writer_frame(namer->writer, wisp_writer_image(namer->writer, &entry), 0, 0, NULL);

    entry.kind = part->is_module ? WISP_IMAGE_MODULE : WISP_IMAGE_KERNEL;
    entry.path = part->name;
    entry.build_id = wisp_build_id_bytes(&part->build_id);
    uint32_t image = wisp_writer_image(namer->writer, &entry);
    struct wisp_symbol symbol = {0};
    bool found = wisp_kernel_find(namer->kernel, part, address, &symbol);
    struct wisp_function_entry function = {image, symbol.start - part->start, symbol.size, symbol.name};
    return wisp_writer_frame(namer->writer, image, frame->offset - part->start, (uint8_t)frame->flags,
                             found ? &function : NULL);
}

uint32_t wisp_namer_frame(struct wisp_namer *namer, const struct wisp_frame *frame)
{
    if (frame->image)
        return user_frame(namer, frame);
    uint32_t id = wisp_map_get(&namer->kernel_frames, frame->offset, frame->flags);
    if (!id) {
        id = new_kernel_frame(namer, frame);
        wisp_map_put(&namer->kernel_frames, frame->offset, frame->flags, id); /* only a cache */
    }
    return id;
}

void wisp_namer_next_segment(struct wisp_namer *namer)
{
    namer->segment++;
    wisp_map_free(&namer->kernel_frames);
}

void wisp_namer_free(struct wisp_namer *namer)
{
    if (namer->spare_kernel && !*namer->spare_kernel)
        *namer->spare_kernel = namer->kernel;
    else
        wisp_kernel_free(namer->kernel);
    wisp_map_free(&namer->kernel_frames);
}
