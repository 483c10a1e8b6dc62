/* Why an event has no count, or only an estimate. `names` is the event, or a list of events, as the user wrote them. */
#pragma once

#include "pmu/access.h"
#include "pmu/count.h"

/* These three give a cause and a fix; wisp_say_uncounted adds the consequence. */
/* False if opening the event could only fail, or count 0. */
bool wisp_may_count(const struct wisp_event *event, const struct wisp_perf_access *access,
                    struct wisp_finding *why_not);
/* `cause` is the errno of the open. */
void wisp_explain_refusal(const struct wisp_event *event, const struct wisp_perf_access *access, int cause,
                          struct wisp_finding *finding);
/* For an error of wisp_event_parse. Returns whether no core at all has that name. */
bool wisp_explain_bad_name(const struct wisp_error *error, struct wisp_finding *finding);
void wisp_say_uncounted(struct wisp_finding *finding, const char *names);

enum wisp_finding_id wisp_doubt_id(enum wisp_doubt doubt);
void wisp_explain_doubt(enum wisp_doubt doubt, const char *names, struct wisp_finding *finding);

/* Whether the count leaves out the kernel, though the user did not ask for that. */
bool wisp_count_lacks_kernel(const struct wisp_event *event, const struct wisp_perf_access *access);
void wisp_explain_user_only(const struct wisp_perf_access *access, const char *names, struct wisp_finding *finding);
