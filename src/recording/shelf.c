#include "recording/shelf.h"

#include "base/system.h"
#include "base/text.h"
#include "recording/format.h"

static void note_failure(struct wisp_shelf *shelf, bool succeeded)
{
    if (!succeeded && !shelf->failure)
        shelf->failure = errno ? errno : EIO;
}

static size_t piece_bytes(const struct wisp_shelf_plan *plan)
{
    return plan->flight_time ? plan->flight_bytes / WISP_FLIGHT_PIECES : plan->rotation_bytes;
}

bool wisp_shelf_open(struct wisp_shelf *shelf, const struct wisp_shelf_plan *plan, const char *path,
                     struct wisp_error *error)
{
    shelf->plan = *plan;
    shelf->piece = 1;
    if (wisp_plan_has_series(plan))
        shelf->series =
            (struct wisp_file_series){.path = path, .most_files = plan->most_files, .most_bytes = plan->most_bytes};
    if (shelf->series.path ? !wisp_series_create(&shelf->series, &shelf->output, error)
                           : !wisp_output_begin(&shelf->output, path, error))
        return false;
    shelf->had_files = shelf->series.number > 1;
    if (plan->flight_time && shelf->output.created) { /* that was only a trial: a catch may be days away */
        wisp_output_discard(&shelf->output);
        shelf->series.number = 0;
    }
    return true;
}

int wisp_shelf_first_fd(const struct wisp_shelf *shelf)
{
    return shelf->plan.flight_time ? WISP_IN_MEMORY : shelf->output.fd;
}

void wisp_shelf_measure(struct wisp_shelf *shelf, const struct wisp_writer *writer)
{
    if (piece_bytes(&shelf->plan) && wisp_writer_file_size(writer) >= piece_bytes(&shelf->plan))
        shelf->full_piece = shelf->piece;
}

static void create_file(struct wisp_shelf *shelf)
{
    struct wisp_error error;
    errno = EEXIST; /* for what is in the way, and is refused without a failed call */
    note_failure(shelf, shelf->series.path ? wisp_series_create(&shelf->series, &shelf->output, &error)
                                           : wisp_output_open(&shelf->output, shelf->output.path, &error));
}

static void close_file(struct wisp_shelf *shelf, uint64_t bytes)
{
    note_failure(shelf, close(wisp_take_fd(&shelf->output.fd)) == 0);
    shelf->files++;
    shelf->bytes += bytes;
}

static void write_catch(struct wisp_shelf *shelf)
{
    if (shelf->output.fd < 0)
        create_file(shelf);
    uint64_t bytes = 0;
    WISP_FOR_EACH (piece, &shelf->pieces) {
        size_t skipped = bytes ? WISP_FILE_HEADER_SIZE : 0;
        note_failure(shelf,
                     wisp_write_fully(shelf->output.fd, piece->bytes.data + skipped, piece->bytes.size - skipped));
        bytes += piece->bytes.size - skipped;
    }
    note_failure(shelf, wisp_sync_file(shelf->output.fd));
    close_file(shelf, bytes);
}

/* It leaves room for the next piece. */
static void drop_old_pieces(struct wisp_shelf *shelf, uint64_t keep_from)
{
    size_t bytes = 0;
    WISP_FOR_EACH (piece, &shelf->pieces)
        bytes += piece->bytes.size;
    while (shelf->pieces.count > 0) {
        struct wisp_piece *oldest = shelf->pieces.items;
        if (oldest->end > keep_from && bytes <= shelf->plan.flight_bytes - piece_bytes(&shelf->plan))
            return;
        shelf->lacks_until = oldest->end;
        bytes -= oldest->bytes.size;
        wisp_buffer_free(&oldest->bytes);
        memmove(oldest, oldest + 1, --shelf->pieces.count * sizeof(*oldest));
    }
}

static void report_short_memory(const struct wisp_shelf *shelf, struct wisp_writer *writer, const struct wisp_cut *cut)
{
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_TOO_SHORT, "the flight recorder's %s held only the last %s",
                      wisp_format_size(shelf->plan.flight_bytes).text,
                      wisp_format_duration(cut->at.time - WISP_MIN(shelf->lacks_until, cut->at.time)).text);
    bool lacks_trigger = cut->triggered_at && cut->triggered_at < shelf->lacks_until;
    wisp_finding_set_consequence(&finding, lacks_trigger
                                               ? "what triggered it is not in the recording"
                                               : "the recording starts later or ends sooner than was asked for");
    wisp_finding_set_fix(&finding, "raise --flight-size, or lower -F");
    wisp_writer_finding(writer, &finding);
}

/* The other half is for the piece that is under way, and for a catch that comes a little late. */
static bool is_crowded(const struct wisp_shelf *shelf)
{
    return shelf->bytes_since_trigger >= shelf->plan.flight_bytes / 2;
}

static void end_piece_in_memory(struct wisp_shelf *shelf, struct wisp_writer *writer, const struct wisp_cut *cut)
{
    if (cut->is_catch)
        drop_old_pieces(shelf, cut->keep_from);
    if (cut->is_catch && (shelf->lacks_until > cut->keep_from || is_crowded(shelf)))
        report_short_memory(shelf, writer, cut);
    wisp_writer_finish(writer);
    struct wisp_piece piece = {wisp_writer_take_file(writer), cut->at.time};
    shelf->bytes_since_trigger =
        cut->triggered_at && !cut->is_catch ? shelf->bytes_since_trigger + piece.bytes.size : 0;
    if (is_crowded(shelf))
        shelf->crowded_piece = shelf->piece;
    errno = ENOMEM;
    if (wisp_writer_failure(writer) || !WISP_PUSH(&shelf->pieces, piece)) {
        wisp_buffer_free(&piece.bytes);
        note_failure(shelf, false);
    }
    if (cut->is_catch)
        write_catch(shelf);
    drop_old_pieces(shelf, cut->keep_from);
}

static void end_piece(struct wisp_shelf *shelf, struct wisp_writer *writer, const struct wisp_cut *cut)
{
    if (shelf->plan.flight_time) {
        end_piece_in_memory(shelf, writer, cut);
        return;
    }
    wisp_writer_finish(writer);
    wisp_writer_sync(writer);
    close_file(shelf, wisp_writer_file_size(writer));
}

void wisp_shelf_cut(struct wisp_shelf *shelf, struct wisp_writer *writer, const struct wisp_cut *cut)
{
    uint64_t files = shelf->files;
    end_piece(shelf, writer, cut);
    if (!shelf->plan.flight_time && !wisp_writer_failure(writer))
        create_file(shelf);
    if (shelf->files > files)
        wisp_series_prune(&shelf->series, shelf->plan.rotation_bytes);
    shelf->piece++;
    wisp_writer_next_file(writer, wisp_shelf_first_fd(shelf), &cut->at);
    wisp_release_freed_memory();
}

void wisp_shelf_close(struct wisp_shelf *shelf, struct wisp_writer *writer)
{
    end_piece(shelf, writer, &shelf->last_cut);
    if (shelf->series.path && shelf->has_last_cut)
        wisp_series_prune(&shelf->series, 0);
    WISP_FOR_EACH (piece, &shelf->pieces)
        wisp_buffer_free(&piece->bytes);
    WISP_FREE_VECTOR(&shelf->pieces);
}
