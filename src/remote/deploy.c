#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/text.h"
#include "remote/deploy_steps.h"

/* Memory comes before flash. Android has only /data/local/tmp, and for root /dev. */
#define USUAL_PLACES "/tmp /dev/shm /run /var/run /data/local/tmp /var/tmp /dev"

const char *wisp_address_name(const struct wisp_remote_address *address)
{
    if (address->ssh)
        return address->ssh;
    return address->serial ? address->serial : "the device";
}

void wisp_write_probe(const struct wisp_deployment *deployment, char script[WISP_SCRIPT_SIZE], const char *prelude,
                      const char *use)
{
    snprintf(script, WISP_SCRIPT_SIZE,
             "{ f=; v=; trap 'rm \"$f\" 2>/dev/null' 0; trap exit 1 2 13 15; %s; "
             "{ m=$(uname -m || getprop ro.product.cpu.abi); "
             "while read l; do case $l in Features*" WISP_VFP_FEATURE "*) v=" WISP_VFP_FEATURE ";; esac; "
             "done </proc/cpuinfo; } 2>/dev/null; "
             "echo \"" WISP_ANSWER_MARK "machine $m $v\"; "
             "for d in \"$TMPDIR\" " USUAL_PLACES " \"$XDG_RUNTIME_DIR\" \"$HOME\" \"$PWD\"; do "
             "case $d in /*) f=$d/%s;; *) continue;; esac; "
             "if (umask 077; echo >\"$f\" && chmod 700 \"$f\" && \"$f\") 2>/dev/null; then %s; fi; "
             "rm \"$f\" 2>/dev/null; done; "
             "echo " WISP_ANSWER_MARK "nowhere; exit; }\n",
             prelude, deployment->file_name, use);
}

const char *wisp_answer_to(const struct wisp_wire_frame *frame, const char *word)
{
    const char *text = (const char *)frame->data;
    if (frame->kind || !wisp_starts_with(text, word))
        return NULL;
    text += strlen(word);
    return text + (*text == ' ');
}

bool wisp_take_machine(struct wisp_deployment *deployment)
{
    struct wisp_wire_frame frame;
    while (wisp_link_receive(deployment->link, &frame)) {
        const char *machine = wisp_answer_to(&frame, "machine");
        if (!machine)
            continue;
        *deployment->link->remarks = '\0'; /* a login's banners explain no later failure */
        deployment->link->patience = WISP_UPLOAD_PATIENCE_FACTOR * deployment->patience;
        return wisp_load_lean_build(&deployment->build, machine, deployment->error);
    }
    wisp_link_close(deployment->link);
    const char *cause = wisp_link_cause(deployment->link);
    if (deployment->address->ssh)
        return wisp_fail(deployment->error, "cannot log in to %s (%s); see that this works: ssh %s true",
                         deployment->name, cause, deployment->name);
    return wisp_fail(deployment->error, "cannot reach %s (%s); see that it is listed as a device by: adb devices",
                     deployment->name, cause);
}

bool wisp_take_hello(struct wisp_deployment *deployment, const struct wisp_wire_frame *frame)
{
    const char *path = deployment->build.path;
    if (frame && wisp_answer_to(frame, "nowhere"))
        return wisp_fail(deployment->error,
                         "%s has no place where a program of %s can be stored and run; as root there, run: "
                         "mount -t tmpfs tmpfs /tmp",
                         deployment->name, wisp_format_size(deployment->build.size).text);
    if (!frame || frame->kind != WISP_FRAME_HELLO) {
        wisp_link_close(deployment->link);
        return wisp_fail(deployment->error, "%s did not start on %s (%s)", path, deployment->name,
                         wisp_link_cause(deployment->link));
    }
    if (strcmp((const char *)frame->data, WISP_WIRE_GREETING) != 0)
        return wisp_fail(deployment->error, "%s is of another release (%s); make it again with: ./dev cross", path,
                         (const char *)frame->data);
    deployment->link->patience = deployment->patience;
    return true;
}

bool wisp_deploy(struct wisp_link *link, const struct wisp_remote_address *address, unsigned patience,
                 struct wisp_error *error)
{
    struct wisp_deployment deployment = {
        .link = link, .address = address, .name = wisp_address_name(address), .patience = patience, .error = error};
    /* The places are shared with other users, who must not be able to guess the name. */
    uint64_t secret = 0;
    if (getrandom(&secret, sizeof(secret), 0) != sizeof(secret))
        return wisp_fail_errno(error, "cannot get random bytes");
    snprintf(deployment.file_name, sizeof(deployment.file_name), WISP_AGENT_PREFIX "%016" PRIx64, secret);

    bool is_running = address->ssh ? wisp_deploy_over_ssh(&deployment) : wisp_deploy_over_adb(&deployment);
    if (!is_running)
        wisp_link_close(link);
    free(deployment.build.bytes);
    return is_running;
}
