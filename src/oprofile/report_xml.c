/* opreport --xml. Its readers may be regular expressions, so the white space is OProfile's too. */
#include <inttypes.h>

#include "oprofile/report_text.h"

#define MAX_BYTES_SHOWN (16 * WISP_MIB)

/* Some of the sorted rows, and some of the classes. */
struct part {
    struct wisp_op_row *const *rows;
    size_t row_count;
    size_t first_class, class_end;
};

/* Of each row of the table's `all`. */
struct note {
    uint32_t number; /* its id, plus one */
    uint32_t detail_count;
    bool is_described;
};

struct writer {
    const struct wisp_op_table *table;
    const struct wisp_op_layout *layout;
    struct wisp_op_data *data;
    FILE *out;
    const char **class_names; /* NULL if there is only one kind of count */
    struct note *notes;
    WISP_VECTOR(const struct wisp_op_row *) by_id;
    uint64_t *sums;
};

static void put_escaped(FILE *out, const char *text)
{
    static const char special[] = "&<>\"";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
    while (*text) {
        uint32_t code = 0;
        size_t length = wisp_utf8_decode(text, &code);
        const char *found = strchr(special, *text);
        bool is_allowed = length > 0 && code >= ' ' && (code | 1) != 0xffff;
        if (found)
            fputs(entities[found - special], out);
        else if (is_allowed)
            fwrite(text, 1, length, out);
        else
            fprintf(out, "\\x%02x", (unsigned char)*text);
        text += is_allowed ? length : 1;
    }
}

static void put_attribute(FILE *out, const char *name, const char *value)
{
    if (!value)
        return;
    fprintf(out, " %s=\"", name);
    put_escaped(out, value);
    fputc('"', out);
}

static void open_named(FILE *out, const char *element, const char *name)
{
    fprintf(out, "<%s ", element);
    put_attribute(out, "name", name);
    fputs(">\n", out);
}

/* Empty for a field that was merged. */
static struct wisp_short_text field_value(const struct wisp_stored_leaf *leaf, enum wisp_stored_field field)
{
    return leaf->fields[field] == WISP_OP_MERGED ? (struct wisp_short_text){""} : wisp_op_field_text(leaf, field);
}

static int64_t count_cpus(const struct wisp_op_data *data)
{
    int64_t count = 1;
    WISP_FOR_EACH (class, &data->classes)
        count = WISP_MAX(count, class->leaf.fields[WISP_STORED_CPU] + 1);
    return count;
}

static void put_profile_and_options(struct writer *writer)
{
    FILE *out = writer->out;
    struct wisp_op_query *query = writer->data->query;
    const char *type = wisp_op_cpu_type(writer->data);
    fprintf(out, "<?xml version=\"1.0\" ?>\n<profile  schemaversion=\"%s\" cputype=\"%.*s\"\n processor=\"%s\"\n",
            wisp_op_data_is_legacy(writer->data) ? "3.0" : "3.1", (int)strcspn(type, "/"), type, wisp_base_name(type));
    if (count_cpus(writer->data) > 1)
        fprintf(out, " separatedcpus=\"%" PRId64 "\"\n", count_cpus(writer->data));
    fprintf(out, " mhz=\"%.2f\"\n", writer->data->classes.items[0].first->header.megahertz);
    put_attribute(out, "title", query->command_line);
    fputs(">\n<options ", out);
    put_attribute(out, "debuginfo", writer->layout->shows_lines ? "true" : NULL);
    put_attribute(out, "details", writer->layout->shows_details ? "true" : NULL);
    put_attribute(out, "excludedependent", query->excludes_dependent ? "true" : NULL);
    put_attribute(out, "excludesymbols", query->exclude_text);
    put_attribute(out, "imagepath", query->image_path);
    put_attribute(out, "includesymbols", query->include_text);
    put_attribute(out, "merge", query->merge_text);
    fputs("/>\n", out);
}

/* Counting from 0, in the order in which texts first come. */
static uint32_t number_of(struct wisp_interner *seen, const char *text)
{
    uint32_t number = wisp_intern(seen, text, strlen(text));
    wisp_op_check(number != 0);
    return number - 1;
}

static uint32_t event_number(struct writer *writer, struct wisp_interner *events, const struct wisp_op_class *class)
{
    return number_of(events, wisp_op_format(writer->data->query, "%s %" PRId64, class->leaf.event,
                                            class->leaf.fields[WISP_STORED_COUNT]));
}

static void put_setup(struct writer *writer, struct wisp_interner *events)
{
    FILE *out = writer->out;
    fputs("<setup>\n", out);
    WISP_FOR_EACH (class, &writer->data->classes) {
        const struct wisp_stored_leaf *leaf = &class->first->leaf;
        size_t known = events->entries.count;
        if (event_number(writer, events, class) < known)
            continue;
        if (strcmp(leaf->event, "TIMER") == 0) {
            fputs("<timersetup  rtcinterrupts=\"0\"/>\n", out);
            continue;
        }
        fprintf(out, "<eventsetup  id=\"%zu\"", known);
        put_attribute(out, "eventname", leaf->event);
        put_attribute(out, "unitmask", wisp_op_field_text(leaf, WISP_STORED_MASK).text);
        put_attribute(out, "setupcount", wisp_op_field_text(leaf, WISP_STORED_COUNT).text);
        put_attribute(out, "measured", class->measured);
        fputs("/>\n", out);
    }
    fputs("</setup>\n\n", out);
}

/* Threads have elements of their own, so classes that differ only in their thread share a name. */
static void put_classes(struct writer *writer, struct wisp_interner *events)
{
    struct wisp_op_data *data = writer->data;
    bool has_cpus = count_cpus(data) > 1;
    bool has_masks = false;
    WISP_FOR_EACH (class, &data->classes)
        has_masks = has_masks || class->leaf.fields[WISP_STORED_MASK] > 0;
    if (!has_cpus && !has_masks && events->entries.count == 1)
        return;
    writer->class_names = (const char **)wisp_op_allocate(data->query, data->classes.count, sizeof(const char *));
    struct wisp_interner kinds = {0};
    fputs("<classes>\n", writer->out);
    for (size_t i = 0; i < data->classes.count; i++) {
        const struct wisp_op_class *class = &data->classes.items[i];
        const char *kind =
            has_cpus ? wisp_op_format(data->query, " cpu=\"%s\"", field_value(&class->leaf, WISP_STORED_CPU).text) : "";
        if (events->entries.count > 1)
            kind = wisp_op_format(data->query, "%s event=\"%" PRIu32 "\"", kind, event_number(writer, events, class));
        if (has_masks)
            kind =
                wisp_op_format(data->query, "%s mask=\"%s\"", kind, field_value(&class->leaf, WISP_STORED_MASK).text);
        size_t known = kinds.entries.count;
        writer->class_names[i] = wisp_op_format(data->query, "c%" PRIu32, number_of(&kinds, kind));
        if (kinds.entries.count > known)
            fprintf(writer->out, "<class  name=\"%s\"%s/>\n", writer->class_names[i], kind);
    }
    fputs("</classes>\n", writer->out);
    wisp_interner_free(&kinds);
}

static void put_counts(struct writer *writer, const uint64_t *counts, struct part part)
{
    for (size_t class = part.first_class; class < part.class_end; class ++) {
        if (counts[class] == 0)
            continue;
        if (writer->class_names)
            fprintf(writer->out, "<count  class=\"%s\">\n", writer->class_names[class]);
        else
            fputs("<count>\n", writer->out);
        fprintf(writer->out, "%" PRIu64 "</count>\n", counts[class]);
    }
}

static struct note *note_of(struct writer *writer, const struct wisp_op_row *row)
{
    return &writer->notes[row - writer->table->all.items];
}

static uint32_t id_of(struct writer *writer, const struct wisp_op_row *row)
{
    struct note *note = note_of(writer, row);
    if (!note->number) {
        wisp_op_check(WISP_PUSH(&writer->by_id, row));
        note->number = (uint32_t)writer->by_id.count;
    }
    return note->number - 1;
}

static uint32_t count_nonzero(const uint64_t *counts, struct part part)
{
    uint32_t count = 0;
    for (size_t class = part.first_class; class < part.class_end; class ++)
        count += counts[class] > 0;
    return count;
}

static bool is_active(const struct wisp_op_row *row, struct part part)
{
    uint32_t count = count_nonzero(row->counts, part);
    WISP_FOR_EACH (arc, &row->callers)
        count += count_nonzero(arc->counts, part);
    WISP_FOR_EACH (arc, &row->callees)
        count += count_nonzero(arc->counts, part);
    return count > 0;
}

static bool has_active_rows(struct part part)
{
    for (size_t i = 0; i < part.row_count; i++)
        if (is_active(part.rows[i], part))
            return true;
    return false;
}

static void put_arcs(struct writer *writer, struct wisp_op_arcs all, bool are_callers, struct part part, bool in_module)
{
    const char *element = are_callers ? "callers" : "callees";
    struct wisp_op_arcs arcs = wisp_op_trim_arcs(writer->table, all, are_callers, writer->sums);
    fprintf(writer->out, "<%s>\n", element);
    WISP_FOR_EACH (arc, &arcs) {
        if (in_module)
            open_named(writer->out, "module", arc->other->image->name);
        fprintf(writer->out, "<symbol  idref=\"%" PRIu32 "\"%s>\n", id_of(writer, arc->other),
                wisp_op_arc_is_self(arc) ? " self=\"true\"" : "");
        put_counts(writer, arc->counts, part);
        fputs(in_module ? "</symbol>\n</module>\n" : "</symbol>\n", writer->out);
    }
    fprintf(writer->out, "</%s>\n", element);
}

static void put_symbols(struct writer *writer, struct part part, bool in_module)
{
    for (size_t i = 0; i < part.row_count; i++) {
        const struct wisp_op_row *row = part.rows[i];
        if (!is_active(row, part))
            continue;
        fprintf(writer->out, "<symbol  idref=\"%" PRIu32 "\"", id_of(writer, row));
        struct note *note = note_of(writer, row);
        uint32_t first_detail = note->detail_count;
        WISP_FOR_EACH (spot, &row->spots)
            note->detail_count += count_nonzero(spot->counts, part);
        if (note->detail_count > first_detail)
            fprintf(writer->out, " detaillo=\"%" PRIu32 "\" detailhi=\"%" PRIu32 "\"", first_detail,
                    note->detail_count - 1);
        fputs(">\n", writer->out);
        if (writer->data->wants_arcs) {
            put_arcs(writer, row->callers, true, part, in_module);
            put_arcs(writer, row->callees, false, part, in_module);
        }
        put_counts(writer, row->counts, part);
        fputs("</symbol>\n", writer->out);
    }
}

static void add_to_sums(struct writer *writer, struct part part)
{
    for (size_t i = 0; i < part.row_count; i++)
        for (size_t class = part.first_class; class < part.class_end; class ++)
            writer->sums[class] += part.rows[i]->counts[class];
}

static void clear_sums(struct writer *writer)
{
    memset(writer->sums, 0, writer->data->classes.count * sizeof(*writer->sums));
}

static void put_sums(struct writer *writer, struct part part)
{
    clear_sums(writer);
    add_to_sums(writer, part);
    put_counts(writer, writer->sums, part);
}

/* Takes the leading rows that have one application, and if asked one image. False when there are none left. */
static bool take_rows(struct part *rest, bool by_image, struct part *taken)
{
    *taken = *rest;
    taken->row_count = 0;
    for (; rest->row_count > 0 && rest->rows[0]->application == taken->rows[0]->application &&
           (!by_image || rest->rows[0]->image->name == taken->rows[0]->image->name);
         rest->rows++, rest->row_count--)
        taken->row_count++;
    return taken->row_count > 0;
}

/* Takes the leading classes that agree in a field. */
static bool take_classes(const struct writer *writer, struct part *rest, enum wisp_stored_field field,
                         struct part *taken)
{
    const struct wisp_op_class *classes = writer->data->classes.items;
    *taken = *rest;
    while (rest->first_class < rest->class_end &&
           classes[rest->first_class].leaf.fields[field] == classes[taken->first_class].leaf.fields[field])
        rest->first_class++;
    taken->class_end = rest->first_class;
    return taken->class_end > taken->first_class;
}

static void put_module(struct writer *writer, struct part image)
{
    if (!has_active_rows(image))
        return;
    open_named(writer->out, "module", image.rows[0]->image->name);
    put_sums(writer, image);
    put_symbols(writer, image, true);
    fputs("</module>\n", writer->out);
}

static bool is_own(struct part image)
{
    return image.rows[0]->image->name == image.rows[0]->application;
}

/* A binary counts its own samples. Up to 0.9.7 it also counted those of all its modules but a closing one. */
static void put_binary(struct writer *writer, struct part application)
{
    struct part image;
    open_named(writer->out, "binary", application.rows[0]->application);
    clear_sums(writer);
    for (struct part rest = application; take_rows(&rest, true, &image);)
        if (is_own(image) || (wisp_op_data_is_legacy(writer->data) && rest.row_count > 0))
            add_to_sums(writer, image);
    put_counts(writer, writer->sums, application);
    for (struct part rest = application; take_rows(&rest, true, &image);)
        if (is_own(image))
            put_symbols(writer, image, false);
    for (struct part rest = application; take_rows(&rest, true, &image);)
        if (!is_own(image))
            put_module(writer, image);
    fputs("</binary>\n", writer->out);
}

static void put_process(struct writer *writer, struct part process)
{
    const struct wisp_op_class *classes = writer->data->classes.items;
    fprintf(writer->out, "<process  pid=\"%s\"",
            field_value(&classes[process.first_class].leaf, WISP_STORED_TGID).text);
    put_attribute(writer->out, "name", process.rows[0]->application);
    fputs(">\n", writer->out);
    put_sums(writer, process);
    for (struct part thread; take_classes(writer, &process, WISP_STORED_TID, &thread);) {
        if (!has_active_rows(thread))
            continue;
        fprintf(writer->out, "<thread  tid=\"%s\">\n",
                field_value(&classes[thread.first_class].leaf, WISP_STORED_TID).text);
        put_sums(writer, thread);
        for (struct part image; take_rows(&thread, true, &image);)
            put_module(writer, image);
        fputs("</thread>\n", writer->out);
    }
    fputs("</process>\n", writer->out);
}

static void put_processes(struct writer *writer, struct part all)
{
    for (struct part process; take_classes(writer, &all, WISP_STORED_TGID, &process);)
        for (struct part application; take_rows(&process, false, &application);)
            if (has_active_rows(application))
                put_process(writer, application);
}

static void put_location(FILE *out, struct wisp_op_location location, const char *known_file)
{
    if (!location.file || location.line == 0)
        return;
    put_attribute(out, "file", location.file == known_file ? NULL : location.file);
    fprintf(out, " line=\"%" PRIu32 "\"", location.line);
}

static void describe_symbol(struct writer *writer, const struct wisp_op_row *row)
{
    struct note *note = note_of(writer, row);
    if (!note->number || note->is_described)
        return;
    note->is_described = true;
    fprintf(writer->out, "<symboldata  id=\"%" PRIu32 "\" ", note->number - 1);
    put_attribute(writer->out, "name", row->symbol->shown);
    put_location(writer->out, row->location, NULL);
    fprintf(writer->out, "  startingaddr=\"%08" PRIx64 "\"/>\n", row->symbol->address);
}

static void put_symbol_table(struct writer *writer)
{
    fputs("<symboltable>\n", writer->out);
    WISP_FOR_EACH (row, &writer->table->rows) {
        describe_symbol(writer, *row);
        WISP_FOR_EACH (arc, &(*row)->callers)
            describe_symbol(writer, arc->other);
        WISP_FOR_EACH (arc, &(*row)->callees)
            describe_symbol(writer, arc->other);
    }
    fputs("</symboltable>\n", writer->out);
}

static void put_details(struct writer *writer, const struct wisp_op_row *row)
{
    FILE *out = writer->out;
    fprintf(out, "<symboldetails  id=\"%" PRIu32 "\">\n", id_of(writer, row));
    size_t id = 0;
    for (size_t class = 0; class < writer->data->classes.count; class ++) {
        WISP_FOR_EACH (spot, &row->spots) {
            if (spot->counts[class] == 0)
                continue;
            fprintf(out, "<detaildata  id=\"%zu\"  vmaoffset=\"%08" PRIx64 "\"", id++, spot->address);
            put_location(out, spot->location, row->location.file);
            fprintf(out, ">\n<count  class=\"%s\">\n%" PRIu64 "</count>\n</detaildata>\n",
                    writer->class_names ? writer->class_names[class] : "", spot->counts[class]);
        }
    }
    fputs("</symboldetails>\n", out);
}

static void put_bytes(struct writer *writer, const struct wisp_op_row *row)
{
    struct wisp_op_image *image = row->image;
    wisp_op_image_find_files(writer->data, image);
    if (!image->binary || image->stored.is_anonymous || (image->is_recorded && image->is_kernel) ||
        row->symbol == &image->whole)
        return;
    uint64_t size = row->symbol->size;
    WISP_FOR_EACH (section, &image->binary->sections)
        if ((section->flags & SHF_EXECINSTR) && row->symbol->start - section->offset < section->size)
            size = WISP_MIN(size, section->offset + section->size - row->symbol->start);
    WISP_SCOPED_MEMORY uint8_t *code = wisp_file_load(&image->binary->file, row->symbol->start, size, MAX_BYTES_SHOWN);
    if (!code)
        return;
    fprintf(writer->out, "<bytes  id=\"%" PRIu32 "\">\n", id_of(writer, row));
    for (size_t i = 0; i < size; i++)
        fprintf(writer->out, "%02X", code[i]);
    fputs("</bytes>\n", writer->out);
}

static void put_detail_tables(struct writer *writer)
{
    fputs("<detailtable>\n", writer->out);
    WISP_FOR_EACH (row, &writer->by_id)
        put_details(writer, *row);
    fputs("</detailtable>\n<bytestable>\n", writer->out);
    WISP_FOR_EACH (row, &writer->table->rows)
        put_bytes(writer, *row);
    fputs("</bytestable>\n", writer->out);
}

void wisp_op_print_xml(const struct wisp_op_table *table, const struct wisp_op_layout *layout)
{
    struct wisp_op_data *data = table->data;
    struct writer writer = {.table = table, .layout = layout, .data = data, .out = layout->out};
    writer.notes = wisp_op_allocate(data->query, table->all.count, sizeof(*writer.notes));
    writer.sums = wisp_op_allocate(data->query, data->classes.count, sizeof(*writer.sums));
    struct wisp_interner events = {0};
    put_profile_and_options(&writer);
    put_setup(&writer, &events);
    put_classes(&writer, &events);
    wisp_interner_free(&events);

    struct part all = {table->rows.items, table->rows.count, 0, data->classes.count};
    if (data->classes.items[0].leaf.fields[WISP_STORED_TID] != WISP_STORED_ALL)
        put_processes(&writer, all);
    else
        for (struct part application; take_rows(&all, false, &application);)
            put_binary(&writer, application);
    put_symbol_table(&writer);
    if (layout->shows_details)
        put_detail_tables(&writer);
    fputs("</profile>\n", layout->out);
    WISP_FREE_VECTOR(&writer.by_id);
}
