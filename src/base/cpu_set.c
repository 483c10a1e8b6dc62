#include "base/cpu_set.h"

#include <ctype.h>
#include <string.h>

#include "base/json.h"
#include "base/system.h"

void wisp_cpu_set_add(struct wisp_cpu_set *set, unsigned cpu)
{
    if (cpu < WISP_MAX_CPUS)
        set->bits[cpu / 8] |= (uint8_t)(1U << cpu % 8);
}

bool wisp_cpu_set_has(const struct wisp_cpu_set *set, unsigned cpu)
{
    return cpu < WISP_MAX_CPUS && (set->bits[cpu / 8] & 1U << cpu % 8);
}

unsigned wisp_cpu_set_count(const struct wisp_cpu_set *set)
{
    unsigned count = 0;
    for (size_t i = 0; i < sizeof(set->bits); i++)
        count += (unsigned)__builtin_popcount(set->bits[i]);
    return count;
}

void wisp_cpu_set_unite(struct wisp_cpu_set *set, const struct wisp_cpu_set *other)
{
    for (size_t i = 0; i < sizeof(set->bits); i++)
        set->bits[i] |= other->bits[i];
}

void wisp_cpu_set_intersect(struct wisp_cpu_set *set, const struct wisp_cpu_set *other)
{
    for (size_t i = 0; i < sizeof(set->bits); i++)
        set->bits[i] &= other->bits[i];
}

static bool parse_cpu(const char **text, unsigned *cpu)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end = NULL;
    unsigned long value = strtoul(*text, &end, 10);
    *text = end;
    *cpu = (unsigned)value;
    return value < WISP_MAX_CPUS;
}

bool wisp_cpu_set_parse(struct wisp_cpu_set *set, const char *text)
{
    for (;; text++) {
        unsigned first = 0;
        if (!parse_cpu(&text, &first))
            return false;
        unsigned last = first;
        if (*text == '-') {
            text++;
            if (!parse_cpu(&text, &last) || last < first)
                return false;
        }
        for (unsigned cpu = first; cpu <= last; cpu++)
            wisp_cpu_set_add(set, cpu);
        if (*text != ',')
            return *text == '\0' || *text == '\n';
    }
}

void wisp_cpu_set_format(const struct wisp_cpu_set *set, char *text, size_t size)
{
    size_t used = 0;
    text[0] = '\0';
    for (unsigned first = 0; first < WISP_MAX_CPUS && used < size; first++) {
        if (!wisp_cpu_set_has(set, first))
            continue;
        unsigned last = first;
        while (wisp_cpu_set_has(set, last + 1))
            last++;
        used += (size_t)snprintf(text + used, size - used, "%s%u", used ? "," : "", first);
        if (last > first && used < size)
            used += (size_t)snprintf(text + used, size - used, "-%u", last);
        first = last;
    }
}

void wisp_cpu_set_online(struct wisp_cpu_set *set)
{
    char text[4 * WISP_KIB];
    memset(set, 0, sizeof(*set));
    if (wisp_read_text("/sys/devices/system/cpu/online", text, sizeof(text)) && wisp_cpu_set_parse(set, text))
        return;
    /* A small system may not have mounted sysfs. */
    long count = sysconf(_SC_NPROCESSORS_CONF);
    for (long cpu = 0; cpu < WISP_MAX(count, 1); cpu++)
        wisp_cpu_set_add(set, (unsigned)cpu);
}

void wisp_cpu_set_present(struct wisp_cpu_set *set)
{
    char text[4 * WISP_KIB];
    wisp_cpu_set_online(set);
    if (wisp_read_text("/sys/devices/system/cpu/present", text, sizeof(text)))
        wisp_cpu_set_parse(set, text);
}

void wisp_cpu_set_write_json(struct wisp_json *json, const struct wisp_cpu_set *set)
{
    wisp_json_begin_array(json, "cpus");
    for (unsigned cpu = 0; cpu < WISP_MAX_CPUS; cpu++)
        if (wisp_cpu_set_has(set, cpu))
            wisp_json_number(json, NULL, cpu);
    wisp_json_end_array(json);
}
