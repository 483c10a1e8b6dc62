/* Which session directory and which sessions in it a command reads, and what to say if they hold nothing. */
#include <dirent.h>

#include "base/text.h"
#include "oprofile/report_data.h"
#include "oprofile/session_dir.h"

static const char *folder_of(struct wisp_op_query *query, const char *directory, const char *session)
{
    if (session[0] == '/' || session[0] == '.')
        return session;
    return wisp_op_format(query, "%s%ssamples/%s", directory, wisp_ends_with(directory, "/") ? "" : "/", session);
}

static wisp_op_words session_names(struct wisp_op_data *data)
{
    const wisp_op_words *named = &data->spec->values[WISP_OP_TAG_SESSION];
    return named->count ? *named : wisp_op_split(data->query, WISP_SESSION_CURRENT);
}

static bool has_samples(struct wisp_op_data *data, const char *directory)
{
    wisp_session_flush(directory);
    wisp_op_words names = session_names(data);
    struct wisp_stored_session session = {0};
    WISP_FOR_EACH (name, &names)
        wisp_stored_list(&session, folder_of(data->query, directory, *name), &data->query->strings);
    bool has_some = session.files.count + session.recordings.count > 0;
    wisp_stored_session_free(&session);
    return has_some;
}

static void announce(const struct wisp_op_query *query, const char *directory)
{
    bool is_report = strcmp(query->tool, "opreport") == 0 || strcmp(query->tool, "opgprof") == 0;
    wisp_op_say("Using %s/samples/ for %s", directory, is_report ? "samples directory." : "session-dir");
}

static const char *choose_directory(struct wisp_op_data *data)
{
    struct wisp_op_query *query = data->query;
    char path[PATH_MAX];
    const char *local =
        realpath(WISP_OPERF_SESSION_DIR, path) && wisp_op_is_folder(path) ? wisp_op_keep(query, path) : NULL;
    const char *last = wisp_session_last_dir(path) ? wisp_op_keep(query, path) : NULL;
    const char *usual = wisp_op_format(query, "%s/", wisp_session_default_dir());

    const char *chosen = local && has_samples(data, local) ? local : NULL;
    if (!chosen && has_samples(data, usual))
        chosen = usual;
    bool has_other = last && !wisp_op_is_same_file(last, chosen ? chosen : usual);
    bool other_has_samples = has_other && has_samples(data, last);
    if (!chosen && has_other && (other_has_samples || !local)) {
        announce(query, last);
        wisp_op_say("That is the directory that opcontrol last used; %s has no samples.", wisp_session_default_dir());
        return last;
    }
    if (!chosen)
        chosen = local ? local : usual;
    announce(query, chosen);
    if (other_has_samples)
        wisp_op_say("note: opcontrol last used another directory; to see its samples, add --session-dir=%s", last);
    return chosen;
}

/* Before 0.9.8, an archive kept a session under its original path. */
static const char *archived_directory(struct wisp_op_data *data)
{
    struct wisp_op_query *query = data->query;
    const char *usual = wisp_op_format(query, "%s" WISP_OP_ARCHIVED_DIRECTORY, data->spec->archive);
    if (!query->session_dir)
        announce(query, WISP_OP_ARCHIVED_DIRECTORY "/");
    else if (!wisp_op_is_folder(usual))
        return wisp_op_format(query, "%s/%s", data->spec->archive, query->session_dir);
    return usual;
}

void wisp_op_find_sessions(struct wisp_op_data *data)
{
    if (*data->spec->archive) {
        data->directory = archived_directory(data);
    } else if (data->query->session_dir) {
        data->directory = data->query->session_dir;
        wisp_session_flush(data->directory);
    } else {
        data->directory = choose_directory(data);
    }
    wisp_op_words names = session_names(data);
    WISP_FOR_EACH (name, &names) {
        const char *folder = folder_of(data->query, data->directory, *name);
        bool is_left_out = wisp_op_globs_match(&data->spec->values[WISP_OP_TAG_SESSION_EXCLUDE], *name);
        WISP_FOR_EACH (other, &data->folders)
            is_left_out = is_left_out || wisp_op_is_same_file(*other, folder);
        if (!is_left_out)
            wisp_op_check(WISP_PUSH(&data->folders, folder));
    }
}

static const char *list_sessions(struct wisp_op_data *data)
{
    const char *list = "";
    DIR *folder = opendir(folder_of(data->query, data->directory, ""));
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && wisp_op_is_folder(folder_of(data->query, data->directory, entry->d_name)))
            list = wisp_op_format(data->query, "%s%s%s", list, *list ? ", " : "", entry->d_name);
    if (folder)
        closedir(folder);
    return *list ? list : "none";
}

static void explain_folder(struct wisp_op_data *data, const char *folder, struct wisp_finding *finding)
{
    if (access(folder, R_OK | X_OK) != 0 && errno == EACCES) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "%s is closed to you", folder);
        wisp_finding_set_fix(finding, "run this as the session's owner, or with sudo");
    } else if (data->sheets.count > 0 || (data->other_files > 0 && data->recordings.count == 0)) {
        wisp_finding_init(finding, WISP_NO_MATCH, "%s has files, but none that holds samples", folder);
        wisp_finding_set_fix(finding, "if it was copied, {root} and {kern} must keep their braces and lie directly in "
                                      "it; if not, its counter never interrupted: collect again with this opcontrol");
    } else if (data->spec->typed[WISP_OP_TAG_SESSION] || *data->spec->archive) {
        wisp_finding_init(finding, WISP_NO_MATCH, "%s %s", folder,
                          wisp_op_is_folder(folder) ? "has no samples" : "does not exist");
        wisp_finding_set_fix(finding, "the sessions in %s are: %s", data->directory, list_sessions(data));
    } else {
        wisp_session_explain_empty(data->directory, finding);
    }
}

void wisp_op_explain_nothing(struct wisp_op_data *data)
{
    if (data->sheets.count + data->other_files + data->recordings.count > 0)
        wisp_op_say("error: no sample files found: profile specification too strict ?");
    else
        fprintf(stderr, "%s error: No sample found: Please specify a session containing \nsample data.\n\n",
                data->query->tool);
    struct wisp_finding finding;
    if (data->folders.count > 0) {
        explain_folder(data, data->folders.items[0], &finding);
    } else {
        wisp_finding_init(&finding, WISP_NO_MATCH, "'%s' removed every session",
                          data->spec->typed[WISP_OP_TAG_SESSION_EXCLUDE]);
        wisp_finding_set_fix(&finding, "name others with session:; there are: %s", list_sessions(data));
    }
    wisp_finding_set_consequence(&finding, "there is nothing to report");
    wisp_finding_print(stderr, &finding);
    wisp_findings_print(stderr, &data->findings);
}
