#include "source/stored_import.h"

bool wisp_stored_import(const struct wisp_stored_session *session, const struct wisp_stored_places *places,
                        struct wisp_writer *writer, struct wisp_error *error)
{
    (void)session;
    (void)places;
    (void)writer;
    return wisp_fail(error, "in this lean build only opreport reads OProfile's own sample files; use that, or on the "
                            "workstation run: wisprof report SESSION_DIR");
}
