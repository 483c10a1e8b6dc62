/*
 * adb asks for no password, so each step is a call of its own. They use only what the oldest devices have: `push`, and
 * a `shell` that may be a terminal and tells no exit status.
 */
#include <limits.h>
#include <signal.h>
#include <string.h>

#include "base/text.h"
#include "remote/deploy_steps.h"

#define TELL_PLACE_AND_USER "echo \"" WISP_ANSWER_MARK "place $f\"; echo \"" WISP_ANSWER_MARK "user $(id)\"; exit"

enum {
    QUOTED_SIZE = WISP_SCRIPT_SIZE / 8
};

struct device {
    struct wisp_deployment *deployment;
    char path[QUOTED_SIZE / 4], quoted_path[QUOTED_SIZE + sizeof("''")];
    char package[NAME_MAX + 1]; /* empty unless run-as is needed */
};

static bool call_adb(struct device *device, const char *command, const char *first, const char *second)
{
    struct wisp_deployment *deployment = device->deployment;
    const char *serial = deployment->address->serial;
    const char *const arguments[] = {"-s", serial, command, first, second, NULL};
    wisp_link_close(deployment->link);
    return wisp_link_open(deployment->link, (struct wisp_link_program){"adb", "WISPROF_ADB"},
                          serial ? arguments : arguments + 2, deployment->error);
}

static void quote_path(struct device *device)
{
    char *out = stpcpy(device->quoted_path, "'");
    for (const char *c = device->path; *c; c++)
        out = stpcpy(out, *c == '\'' ? "'\\''" : (char[]){*c, '\0'});
    stpcpy(out, "'");
}

static bool probe(struct device *device)
{
    struct wisp_deployment *deployment = device->deployment;
    const char *app = deployment->address->app;
    char script[WISP_SCRIPT_SIZE];
    wisp_write_probe(deployment, script, ":", TELL_PLACE_AND_USER);
    if (!call_adb(device, "shell", script, NULL) || !wisp_take_machine(deployment))
        return false;

    struct wisp_wire_frame frame;
    bool has_answer = wisp_link_receive(deployment->link, &frame);
    const char *path = has_answer ? wisp_answer_to(&frame, "place") : NULL;
    if (!path) {
        wisp_take_hello(deployment, has_answer ? &frame : NULL);
        return false;
    }
    if (!wisp_ends_with(path, deployment->file_name) || strlen(path) >= sizeof(device->path))
        return wisp_fail(deployment->error, "%s names a place that cannot be used: %s", deployment->name, path);
    wisp_copy_text(device->path, sizeof(device->path), path);
    quote_path(device);
    bool is_root = wisp_link_receive(deployment->link, &frame) && wisp_answer_to(&frame, "user uid=0(");
    if (app && !is_root)
        wisp_copy_trimmed(device->package, sizeof(device->package), app, strcspn(app, ":"));
    return true;
}

static bool explain_closed_app(const struct device *device, const char *cause)
{
    struct wisp_finding *finding = &device->deployment->error->finding;
    if (strstr(cause, "unknown"))
        return wisp_fail(device->deployment->error,
                         "%s is not installed; list the apps with: adb shell pm list packages", device->package);
    wisp_finding_init(finding, WISP_NOT_PERMITTED, "Android lets wisprof into %s only if it is debuggable (%s)",
                      device->package, cause);
    wisp_finding_set_consequence(finding,
                                 "nothing was measured; a profileable app is open to the system's simpleperf only");
    wisp_finding_set_fix(finding,
                         "install a debuggable build, or use adb root; or run: adb shell simpleperf record --app %s -g "
                         "--duration 10 -o /data/local/tmp/perf.data && adb pull /data/local/tmp/perf.data && "
                         "wisprof report perf.data",
                         device->package);
    return false;
}

static bool check_app(struct device *device)
{
    struct wisp_link *link = device->deployment->link;
    char script[WISP_SCRIPT_SIZE];
    struct wisp_wire_frame frame;
    snprintf(script, sizeof(script), "run-as %s sh -c 'echo " WISP_ANSWER_MARK "open'", device->package);
    if (!call_adb(device, "shell", script, NULL))
        return false;
    if (wisp_link_receive(link, &frame))
        return true;
    wisp_link_close(link);
    return explain_closed_app(device, wisp_link_cause(link));
}

static void allow_for_upload(struct wisp_deployment *deployment)
{
    deployment->link->patience = WISP_UPLOAD_PATIENCE_FACTOR * deployment->patience;
    deployment->link->yields_to_signals = true;
}

static bool push(struct device *device)
{
    struct wisp_deployment *deployment = device->deployment;
    if (!call_adb(device, "push", deployment->build.path, device->path))
        return false;
    allow_for_upload(deployment);
    for (struct wisp_wire_frame frame; wisp_link_receive(deployment->link, &frame);)
        continue;
    return wisp_link_close(deployment->link) || wisp_fail(deployment->error, "cannot copy the lean build to %s (%s)",
                                                          deployment->name, wisp_link_cause(deployment->link));
}

/* An app may run only what lies in its own folder, where run-as starts. */
static bool start_agent(struct device *device)
{
    struct wisp_deployment *deployment = device->deployment;
    const char *path = device->quoted_path;
    char script[WISP_SCRIPT_SIZE];
    if (*device->package)
        snprintf(script, sizeof(script),
                 "p=%s; f=./%s; cat %s | run-as $p sh -c \"cat >$f\"; rm %s; "
                 "run-as $p sh -c \"chmod 700 $f && $f agent; rm $f 2>/dev/null\"",
                 device->package, deployment->file_name, path, path);
    else
        snprintf(script, sizeof(script), "chmod 700 %s && %s agent", path, path);
    if (!call_adb(device, "shell", script, NULL))
        return false;
    allow_for_upload(deployment);
    struct wisp_wire_frame frame;
    bool is_running = wisp_take_hello(deployment, wisp_link_receive(deployment->link, &frame) ? &frame : NULL);
    deployment->link->yields_to_signals = false;
    return is_running;
}

static void remove_copy(struct device *device)
{
    char script[WISP_SCRIPT_SIZE];
    snprintf(script, sizeof(script), "rm %s", device->quoted_path);
    call_adb(device, "shell", script, NULL);
}

bool wisp_deploy_over_adb(struct wisp_deployment *deployment)
{
    struct device device = {.deployment = deployment};
    if (!probe(&device) || (*device.package && !check_app(&device)))
        return false;

    /* Until the agent has removed its file, Ctrl-C must leave time to do that for it. */
    sigset_t ending;
    sigset_t before;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGHUP);
    sigprocmask(SIG_BLOCK, &ending, &before);
    bool is_running = push(&device) && start_agent(&device);
    if (!is_running) {
        remove_copy(&device);
        wisp_link_close(deployment->link);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return is_running;
}
