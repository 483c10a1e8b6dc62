#include "view/files.h"

#include "image/locate.h"

static void print_item(FILE *out, const char *title, const char *text, const char *detail)
{
    if (!text)
        return;
    fprintf(out, "  %-9s", title);
    wisp_text_print(out, text);
    if (detail) {
        fputs(": ", out);
        wisp_text_print(out, detail);
    }
    fputc('\n', out);
}

static void print_image(FILE *out, const struct wisp_profile_image *image, double percent)
{
    const struct wisp_image_files *files = &image->files;
    struct wisp_build build = {image->entry.build_id, image->entry.code_checksum};
    wisp_text_print(out, image->entry.path);
    fprintf(out, " (%.1f%%; %s)\n", percent, wisp_format_build(build).text);
    print_item(out, "names", files->names ? files->names : "those in the recording", NULL);
    print_item(out, "code", files->code ? files->code : "none", NULL);
    if (files->lines)
        print_item(out, "lines", files->lines, NULL);
    else
        print_item(out, "lines", "none", files->trouble ? files->trouble : "no file with its debug info was found");
    print_item(out, "dwz", files->shared, NULL);
    for (size_t i = 0; i < files->refusal_count; i++)
        print_item(out, "refused", files->refusals[i].path, files->refusals[i].reason);
}

void wisp_print_files(FILE *out, const struct wisp_selection *selection, const struct wisp_rows *images)
{
    WISP_FOR_EACH (row, images) {
        if (row > images->items)
            fputc('\n', out);
        print_image(out, &selection->profile->images.items[row->item],
                    wisp_percent(row->self.weight, selection->total.weight));
    }
}

void wisp_write_json_files(struct wisp_json *json, const struct wisp_image_files *files)
{
    wisp_json_begin_object(json, "files");
    wisp_json_string(json, "names", files->names);
    wisp_json_string(json, "code", files->code);
    wisp_json_string(json, "lines", files->lines);
    wisp_json_string(json, "dwz", files->shared);
    wisp_json_string(json, "trouble", files->trouble);
    wisp_json_begin_array(json, "refused");
    for (size_t i = 0; i < files->refusal_count; i++) {
        wisp_json_begin_object(json, NULL);
        wisp_json_string(json, "path", files->refusals[i].path);
        wisp_json_string(json, "reason", files->refusals[i].reason);
        wisp_json_end_object(json);
    }
    wisp_json_end_array(json);
    wisp_json_end_object(json);
}
