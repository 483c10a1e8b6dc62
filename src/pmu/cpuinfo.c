#include "pmu/cpuinfo.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

/* 4,096 x86 CPUs take about 7 MiB. */
#define MAX_FILE_SIZE (32 * WISP_MIB)

enum {
    LINE_SIZE = 256, /* only lines of flags are longer, and nothing reads those */
    ARMV7 = 7,
    ARMV8 = 8,
    /* The architecture field of every MIDR since ARM11, which cpuinfo does not show. */
    MIDR_NEW_SCHEME = 0xf << 16,
    IMPLEMENTER_ARM = 0x41,
    FIRST_ARMV7_PART = 0xc00,
    FIRST_ARMV8_PART = 0xd00,
};

/* What the lines since the last numbered `processor` line have said. */
struct identity {
    char name[WISP_CORE_NAME_SIZE];
    bool has_part;
    unsigned implementer, variant, part, revision, architecture;
};

struct parser {
    struct wisp_cores *cores;
    struct identity identity;
    struct wisp_cpu_set waiting; /* CPUs that no lines have identified yet */
    bool has_processor_lines, lacks_line_ends, is_beyond_limits;
};

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t length = strlen(text); length > 0 && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* A 32-bit kernel calls every core ARMv7, and 2.6.32 calls ARM11 that too, so Arm's part numbers come first. */
static const char *stand_in_for(const struct identity *identity)
{
    unsigned architecture = identity->architecture;
    if (identity->implementer == IMPLEMENTER_ARM && identity->part >= FIRST_ARMV8_PART)
        architecture = ARMV8;
    else if (identity->implementer == IMPLEMENTER_ARM && identity->part < FIRST_ARMV7_PART)
        architecture = 0;
    if (architecture >= ARMV8)
        return "ARMv8";
    return architecture == ARMV7 ? "ARMv7" : "ARM";
}

static void describe(const struct identity *identity, struct wisp_core *core)
{
    if (!identity->has_part) {
        wisp_copy_text(core->name, sizeof(core->name), *identity->name ? identity->name : "unnamed core");
        return;
    }
    core->midr = (identity->implementer & 0xff) << 24 | (identity->variant & 0xf) << 20 | MIDR_NEW_SCHEME |
                 (identity->part & 0xfff) << 4 | (identity->revision & 0xf);
    core->is_unknown = !wisp_model_by_midr(core->midr, &core->model);
    if (core->is_unknown) {
        wisp_model_by_name(stand_in_for(identity), &core->model);
        snprintf(core->name, sizeof(core->name), "unknown %s core 0x%02x:0x%03x", stand_in_for(identity),
                 identity->implementer & 0xff, identity->part & 0xfff);
    } else {
        wisp_copy_text(core->name, sizeof(core->name), core->model.name);
    }
}

static bool is_same_kind(const struct wisp_core *left, const struct wisp_core *right)
{
    return strcmp(left->name, right->name) == 0 && left->model.id == right->model.id;
}

/* Gives the waiting CPUs the identity that has been read. */
static void settle(struct parser *parser)
{
    struct wisp_cores *cores = parser->cores;
    struct wisp_core described = {0};
    describe(&parser->identity, &described);
    if (parser->identity.has_part && wisp_cpu_set_count(&parser->waiting) > 1)
        cores->has_one_id_for_all = true;

    size_t index = 0;
    while (index < cores->count && !is_same_kind(&cores->items[index], &described))
        index++;
    if (index == cores->count && index < WISP_MAX_CORE_KINDS)
        cores->items[cores->count++] = described;
    parser->is_beyond_limits |= index == WISP_MAX_CORE_KINDS;
    for (size_t i = 0; index < cores->count && i < sizeof(parser->waiting.bits); i++)
        cores->items[index].cpus.bits[i] |= parser->waiting.bits[i];
    memset(&parser->waiting, 0, sizeof(parser->waiting));
    memset(&parser->identity, 0, sizeof(parser->identity));
}

static void start_cpu(struct parser *parser, const char *number)
{
    bool is_identified = parser->identity.has_part || *parser->identity.name;
    if (is_identified && wisp_cpu_set_count(&parser->waiting) > 0)
        settle(parser);
    unsigned long cpu = strtoul(number, NULL, 10);
    if (cpu < WISP_MAX_CPUS)
        wisp_cpu_set_add(&parser->waiting, (unsigned)cpu);
    else
        parser->is_beyond_limits = true;
}

/* Compares only letters and digits, in any case. `wanted` is in lower case. */
static bool is_key(const char *key, const char *wanted)
{
    struct wisp_name folded = wisp_fold_name(key);
    for (const char *letter = folded.text; *letter; letter++)
        if (isalnum((unsigned char)*letter) && *letter != *wanted++)
            return false;
    return *wanted == '\0';
}

static void read_arm_field(struct identity *identity, const char *key, const char *value)
{
    unsigned number = (unsigned)strtoul(value, NULL, 0);
    if (is_key(key, "cpuimplementer")) {
        identity->implementer = number;
    } else if (is_key(key, "cpuvariant")) {
        identity->variant = number;
    } else if (is_key(key, "cpurevision")) {
        identity->revision = number;
    } else if (is_key(key, "cpuarchitecture")) {
        identity->architecture = is_key(value, "aarch64") ? ARMV8 : number;
    } else if (is_key(key, "cpupart")) {
        identity->part = (unsigned)strtoul(value, NULL, 16);
        identity->has_part = true;
    }
}

static void read_field(struct parser *parser, const char *key, const char *value)
{
    struct identity *identity = &parser->identity;
    bool is_number = isdigit((unsigned char)*value);
    if (is_number && is_key(key, "processor")) {
        parser->has_processor_lines = true;
        parser->lacks_line_ends |= strchr(value, ':') != NULL;
        start_cpu(parser, value);
    } else if (is_number && is_key(key, "hart") && !parser->has_processor_lines) {
        start_cpu(parser, value); /* early RISC-V kernels */
    } else if (is_key(key, "modelname") || is_key(key, "cpumodel") || is_key(key, "uarch") || is_key(key, "cpu")) {
        /* "ARMv7 Processor" names no core, and some kernels print it for CPUs whose identity comes later. */
        if (strncasecmp(value, "ARMv", strlen("ARMv")) != 0)
            wisp_copy_text(identity->name, sizeof(identity->name), value);
    } else if (is_key(key, "vendorid") && !*identity->name) {
        wisp_copy_text(identity->name, sizeof(identity->name), value); /* all that s390 gives */
    } else if (is_key(key, "isa") && wisp_starts_with(value, "rv") && !*identity->name) {
        snprintf(identity->name, sizeof(identity->name), "RISC-V %.*s", (int)strlen("rv64"), value);
    } else if (is_key(key, "hardware")) {
        wisp_copy_text(parser->cores->hardware, sizeof(parser->cores->hardware), value);
    } else {
        read_arm_field(identity, key, value);
    }
}

/* What a console or a log puts before a line ends with one of these, and a space. */
static char *skip_prefix(char *line)
{
    const char *last_colon = strrchr(line, ':');
    for (char *next = line; last_colon && next < last_colon; next++)
        if (strchr("]#$", *next) && next[1] == ' ')
            line = next + 1;
    return line;
}

static void read_line(struct parser *parser, char *line)
{
    line = skip_prefix(line);
    char *key = strsep(&line, ":");
    if (line)
        read_field(parser, trim(key), trim(line));
}

/*
 * cpuinfo is ASCII. Leaving out all other bytes undoes what a copy picks up on its way: a byte order mark, the UTF-16
 * of a Windows shell, a web page's spaces.
 */
static bool read_lines(FILE *file, struct parser *parser)
{
    char line[LINE_SIZE];
    size_t length = 0;
    for (size_t size = 0; size <= MAX_FILE_SIZE; size++) {
        int byte = getc_unlocked(file);
        if (byte == EOF && ferror(file))
            return false;
        if (byte == EOF || byte == '\n' || byte == '\r') {
            line[length] = '\0';
            read_line(parser, line);
            length = 0;
        } else if (byte != '\0' && isascii(byte) && length + 1 < sizeof(line)) {
            line[length++] = (char)byte;
        }
        if (byte == EOF)
            return true;
    }
    errno = EFBIG;
    return false;
}

bool wisp_cpuinfo_read(const char *path, struct wisp_cores *cores, struct wisp_error *error)
{
    struct parser parser = {.cores = cores};
    WISP_SCOPED_STREAM *file = fopen(path, "re");
    if (!file || !read_lines(file, &parser))
        return errno == EFBIG ? wisp_fail(error, "%s is larger than 32 MiB, so it is no copy of /proc/cpuinfo", path)
                              : wisp_fail_errno(error, "cannot read %s", path);

    /* A kernel built for one CPU numbers none. */
    bool is_identified = parser.identity.has_part || *parser.identity.name;
    if (is_identified && cores->count == 0 && wisp_cpu_set_count(&parser.waiting) == 0)
        wisp_cpu_set_add(&parser.waiting, 0);
    if (wisp_cpu_set_count(&parser.waiting) > 0)
        settle(&parser);
    if (parser.lacks_line_ends)
        return wisp_fail(error, "%s has lost its line ends; copy /proc/cpuinfo again, as a file", path);
    if (parser.is_beyond_limits)
        return wisp_fail(error, "%s goes beyond the limits of %d CPUs and %d kinds of core", path, WISP_MAX_CPUS,
                         WISP_MAX_CORE_KINDS);
    return cores->count > 0 || wisp_fail(error, "%s names no processor, so it is no copy of /proc/cpuinfo", path);
}
