#include <inttypes.h>

#include "base/text.h"
#include "image/download.h"
#include "profile/disassembly.h"
#include "view/listing.h"

enum {
    /* Of a longer function, only the instructions near samples are shown. */
    MAX_WHOLE_INSTRUCTIONS = 150,
    /* How far to go beyond the last sample, where a function's end is unknown. */
    UNKNOWN_END_MARGIN = 32,
    /* Of the functions that one was inlined into. */
    MAX_HOLDERS = 5,
    MAX_CODE_SIZE = 4 << 20,
    ARM_INSTRUCTION_SIZE = 4,
};

/* The instructions of one real function. */
struct sheet {
    struct wisp_listing *listing;
    const struct wisp_profile_image *image;
    struct wisp_lines *lines; /* may be NULL */
    const struct wisp_heat *spots, *spots_end;
    struct wisp_disassembly code;
    struct wisp_source_place quoted; /* the line that was shown last */
};

static uint64_t address_of(const struct sheet *sheet, uint64_t offset)
{
    return wisp_image_entry_address(&sheet->image->entry, offset) + sheet->image->files.kernel_origin;
}

static void set_range(const struct sheet *sheet, const struct wisp_profile_function *function,
                      struct wisp_code_request *request)
{
    uint64_t first = sheet->spots->key;
    uint64_t last = sheet->spots_end[-1].key;
    bool has_start = (function->start || function->size) && function->start <= first;
    uint64_t start = has_start ? function->start : first;
    bool has_end = has_start && last - start < function->size;
    uint64_t size = has_end ? function->size : last - start + UNKNOWN_END_MARGIN;
    request->start = address_of(sheet, start);
    request->end = request->start + WISP_MIN(size, MAX_CODE_SIZE);
    /* A recording without stacks may not say which code is Thumb. */
    for (const struct wisp_heat *spot = sheet->spots; spot < sheet->spots_end; spot++)
        request->is_thumb = request->is_thumb || (spot->self.samples && spot->key % ARM_INSTRUCTION_SIZE);
    /* A caller's offset lies within its call, where no disassembly can start. */
    if (!has_start && !sheet->spots->self.samples)
        request->start++;
}

static void disassemble(struct sheet *sheet, const struct wisp_profile_function *function, bool is_thumb)
{
    const struct wisp_profile_image *image = sheet->image;
    struct wisp_error error;
    WISP_SCOPED_MEMORY char *downloaded = NULL;
    if (!image->files.code && image->entry.kind == WISP_IMAGE_FILE)
        downloaded = wisp_download(WISP_DOWNLOAD_CODE, image->entry.build_id, NULL, &error);
    struct wisp_code_request request = {
        .path = downloaded ? downloaded : image->files.code, .is_thumb = is_thumb, .objdump = sheet->listing->objdump};
    set_range(sheet, function, &request);
    if (!request.path && image->entry.kind == WISP_IMAGE_FILE)
        wisp_listing_remark(sheet->listing,
                            "the %s that ran was not found, so its code is not shown; add --sysroot DIR",
                            image->entry.path);
    else if (!request.path)
        wisp_listing_remark(sheet->listing, "no file holds the code of %s, so it is not shown", image->name);
    else if (!wisp_disassemble(&sheet->code, &request, &error))
        wisp_listing_remark(sheet->listing, "%s", error.finding.message);

    /* What the disassembly lacks is shown by its address. */
    size_t count = sheet->code.instructions.count;
    for (const struct wisp_heat *spot = sheet->spots; spot < sheet->spots_end; spot++) {
        struct wisp_listed_instruction bare = {address_of(sheet, spot->key), ""};
        bool is_covered =
            count > 0 && bare.address >= sheet->code.instructions.items[0].address && bare.address < request.end;
        if (!is_covered && !WISP_PUSH(&sheet->code.instructions, bare))
            break;
    }
    WISP_SORT(&sheet->code.instructions, wisp_compare_keys);
}

static void quote_source(struct sheet *sheet, uint64_t address)
{
    struct wisp_inline_chain chain = {0};
    if (!sheet->lines || !wisp_lines_find(sheet->lines, address, &chain) || chain.count == 0)
        return;
    const struct wisp_source_place *place = &chain.places[sheet->listing->no_inline ? 0 : chain.count - 1];
    if (!place->file ||
        (place->line == sheet->quoted.line && sheet->quoted.file && !strcmp(place->file, sheet->quoted.file)))
        return;
    sheet->quoted = *place;
    wisp_listing_heat(sheet->listing, NULL);
    wisp_listing_quote(sheet->listing, sheet->image, place->file, place->line);
    fputc('\n', sheet->listing->out);
}

static void print_instruction(struct sheet *sheet, const struct wisp_listed_instruction *instruction,
                              const struct wisp_heat *heat)
{
    FILE *out = sheet->listing->out;
    quote_source(sheet, instruction->address);
    wisp_listing_heat(sheet->listing, heat);
    fprintf(out, "%10" PRIx64 ":%s", instruction->address, *instruction->text ? "  " : "");
    wisp_text_print(out, instruction->text);
    fputc('\n', out);
}

/* The heat of each instruction, in memory from malloc. */
static struct wisp_heat *spread_heat(const struct sheet *sheet)
{
    struct wisp_heat *heats = calloc(sheet->code.instructions.count + 1, sizeof(*heats));
    for (const struct wisp_heat *spot = sheet->spots; heats && spot < sheet->spots_end; spot++) {
        size_t count = WISP_COUNT_UP_TO(&sheet->code.instructions, address_of(sheet, spot->key));
        if (count > 0) {
            wisp_amount_add(&heats[count - 1].self, spot->self);
            wisp_amount_add(&heats[count - 1].total, spot->total);
        }
    }
    return heats;
}

static void print_instructions(struct sheet *sheet, bool is_own_code)
{
    WISP_SCOPED_MEMORY struct wisp_heat *heats = spread_heat(sheet);
    size_t count = heats ? sheet->code.instructions.count : 0;
    bool shows_all = sheet->listing->shows_all || (is_own_code && count <= MAX_WHOLE_INSTRUCTIONS);
    uint64_t context = sheet->listing->context;
    size_t next_hot = 0;
    uint64_t shown_up_to = 0; /* one past the context of the last with samples */
    bool was_shown = true;
    for (size_t i = 0; i < count; i++) {
        while (next_hot < count && (next_hot < i || !heats[next_hot].total.samples))
            next_hot++;
        if (next_hot == i)
            shown_up_to = i + context + 1;
        bool is_shown = shows_all || i < shown_up_to || (next_hot < count && next_hot - i <= context);
        if (is_shown) {
            print_instruction(sheet, &sheet->code.instructions.items[i], &heats[i]);
        } else if (was_shown) {
            wisp_listing_heat(sheet->listing, NULL);
            fputs("       ...\n", sheet->listing->out);
            sheet->quoted.file = NULL;
        }
        was_shown = is_shown;
    }
}

static void print_holders(struct sheet *sheet, const struct wisp_annotation *annotation)
{
    struct wisp_listing *listing = sheet->listing;
    const struct wisp_heat *end = annotation->spots.items + annotation->spots.count;
    WISP_FOR_EACH (heat, &annotation->holders) {
        uint32_t holder = heat->item;
        size_t shown = (size_t)(heat - annotation->holders.items);
        if (shown == MAX_HOLDERS && !listing->shows_all) {
            fprintf(listing->out, "\nIt is in %zu more functions; --all shows them\n",
                    annotation->holders.count - shown);
            break;
        }
        for (sheet->spots = annotation->spots.items; sheet->spots->item != holder;)
            sheet->spots++;
        for (sheet->spots_end = sheet->spots; sheet->spots_end < end && sheet->spots_end->item == holder;)
            sheet->spots_end++;
        const struct wisp_profile_function *function = &listing->selection->profile->functions.items[holder];
        wisp_listing_titles(listing);
        fputs(holder == annotation->function ? "   address  " : "   address  inlined in ", listing->out);
        wisp_text_print(listing->out, function->name);
        fputc('\n', listing->out);
        sheet->quoted.file = NULL;
        disassemble(sheet, function, wisp_map_get(&annotation->thumb_functions, holder, 0));
        print_instructions(sheet, holder == annotation->function);
        wisp_disassembly_free(&sheet->code);
    }
}

void wisp_list_instructions(struct wisp_listing *listing, const struct wisp_annotation *annotation)
{
    const struct wisp_profile *profile = listing->selection->profile;
    struct sheet sheet = {listing,
                          .image = &profile->images.items[profile->functions.items[annotation->function].image]};
    const struct wisp_image_files *files = &sheet.image->files;
    struct wisp_elf elf = WISP_NO_ELF;
    struct wisp_elf shared = WISP_NO_ELF;
    struct wisp_error ignored; /* the loader has opened the same files */
    if (files->lines && wisp_elf_open(&elf, files->lines) && (!files->shared || wisp_elf_open(&shared, files->shared)))
        sheet.lines = wisp_lines_open(&elf, files->shared ? &shared : NULL, &ignored);
    wisp_listing_heading(listing, annotation);
    print_holders(&sheet, annotation);
    wisp_lines_free(sheet.lines);
    wisp_elf_close(&elf);
    wisp_elf_close(&shared);
}
