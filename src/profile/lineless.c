#include "profile/lineless.h"

#include "image/locate.h"
#include "profile/rows.h"

/* An image gets a finding when its code without lines has this share of the weight. */
#define LEAST_PERCENT 5

static const struct wisp_refusal *stale_file_of(const struct wisp_image_files *files)
{
    for (size_t i = 0; i < files->refusal_count; i++)
        if (files->refusals[i].is_stale)
            return &files->refusals[i];
    return NULL;
}

void wisp_explain_missing_lines(const struct wisp_profile_image *image, struct wisp_finding *finding)
{
    const struct wisp_image_entry *entry = &image->entry;
    const struct wisp_refusal *stale = stale_file_of(&image->files);
    struct wisp_short_text build = wisp_format_build((struct wisp_build){entry->build_id, entry->code_checksum});
    if (image->files.lines) {
        wisp_finding_init(finding, WISP_NO_LINES, "the debug info in %.300s does not cover all its code",
                          image->files.lines);
        wisp_finding_set_fix(finding, "build all its parts with -g");
    } else if (image->files.trouble) {
        wisp_finding_init(finding, WISP_NO_LINES, "%.64s has no lines: %s", image->name, image->files.trouble);
        wisp_finding_set_fix(finding, "see which files were tried: wisprof report --files");
    } else if (stale) {
        wisp_finding_init(finding, WISP_STALE_BINARY, "%.140s cannot stand for the %.40s that ran (%s): %s",
                          stale->path, image->name, build.text, stale->reason);
        wisp_finding_set_consequence(finding, "its code is shown without source lines, since they would be wrong");
        wisp_finding_set_fix(finding, "add --sysroot DIR, a folder with the build that ran, or record this build");
    } else {
        wisp_finding_init(finding, WISP_NO_LINES, "no debug info was found for %.300s (%s)", entry->path, build.text);
        if (entry->kind != WISP_IMAGE_FILE)
            wisp_finding_set_fix(finding, "add --vmlinux FILE, of a kernel built with CONFIG_DEBUG_INFO=y");
    }
    wisp_finding_set_subject(finding, stale && !image->files.lines ? stale->path : entry->path);
}

bool wisp_judge_lines(struct wisp_selection *selection)
{
    const struct wisp_profile *profile = selection->profile;
    struct wisp_rows images = {0};
    WISP_SCOPED_MEMORY uint64_t *lineless = calloc(profile->images.count + 1, sizeof(uint64_t));
    bool had_memory = lineless && wisp_make_rows(selection, WISP_BY_IMAGE, &images);
    for (uint32_t stack = 0; had_memory && stack < selection->of_stack.count; stack++) {
        uint32_t image = wisp_stack_image(profile, stack);
        if (image != WISP_NONE && !profile->lines.items[wisp_stack_line(profile, stack)].file)
            lineless[image] += selection->of_stack.items[stack].weight;
    }
    for (size_t i = 0; had_memory && i < images.count; i++) {
        struct wisp_finding finding;
        if (wisp_percent(lineless[images.items[i].item], selection->total.weight) < LEAST_PERCENT)
            continue;
        wisp_explain_missing_lines(&profile->images.items[images.items[i].item], &finding);
        wisp_findings_add(&selection->findings, &finding);
    }
    WISP_FREE_VECTOR(&images);
    return had_memory;
}
