#include "profile/disassembly.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/text.h"
#include "profile/objdump.h"

enum {
    MAX_ARGUMENTS = 12,
    MNEMONIC_WIDTH = 7,
    HEXADECIMAL = 16
};

struct run {
    const struct wisp_code_request *request;
    struct wisp_disassembly *disassembly;
    const char *program;
    bool forces_thumb;
    char complaint[WISP_FINDING_TEXT_SIZE]; /* why the program gave nothing */
};

/* Returns an errno value, or 0. */
static int start(const struct run *run, int output, pid_t *child)
{
    char from[sizeof("--start-address=0xffffffffffffffff")];
    char to[sizeof(from)];
    snprintf(from, sizeof(from), "--start-address=0x%" PRIx64, run->request->start);
    snprintf(to, sizeof(to), "--stop-address=0x%" PRIx64, run->request->end);
    union {
        const char *text[MAX_ARGUMENTS];
        char *const passed[MAX_ARGUMENTS];
    } arguments = {
        {run->program, "--disassemble", "--disassemble-zeroes", "--demangle", "--no-show-raw-insn", from, to}};
    const char **next = arguments.text;
    while (*next)
        next++;
    if (run->forces_thumb)
        *next++ = strstr(wisp_base_name(run->program), "llvm") ? "--triple=thumbv7a" : "-Mforce-thumb";
    *next++ = "--";
    *next = run->request->path;

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    int failure = posix_spawnp(child, run->program, &actions, NULL, arguments.passed, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* The tools differ in their white space. */
static const char *keep_tidied(struct wisp_interner *texts, char *text)
{
    char *end = text;
    for (const char *at = text; *at; at++)
        if (!isspace((unsigned char)*at))
            *end++ = *at;
        else if (end > text && at[1] && !isspace((unsigned char)at[1]))
            *end++ = ' ';
    *end = '\0';
    char *space = strchr(text, ' ');
    WISP_SCOPED_MEMORY char *padded = NULL;
    if (space && asprintf(&padded, "%-*.*s%s", MNEMONIC_WIDTH, (int)(space - text), text, space) < 0)
        padded = NULL;
    return wisp_intern_text(texts, padded ? padded : text);
}

/* An instruction's line is "ADDRESS: TEXT". False when out of memory. */
static bool take_line(struct run *run, char *line)
{
    char *end = NULL;
    struct wisp_instruction instruction = {.address = strtoull(line, &end, HEXADECIMAL)};
    if (end == line || end[0] != ':' || !isblank((unsigned char)end[1])) {
        if (line[strspn(line, " \t\n")])
            wisp_copy_trimmed(run->complaint, sizeof(run->complaint), line, strlen(line));
        return true;
    }
    if (instruction.address < run->request->start || instruction.address >= run->request->end)
        return true;
    instruction.text = keep_tidied(&run->disassembly->texts, end + 1);
    return instruction.text && WISP_PUSH(&run->disassembly->instructions, instruction);
}

/* Closes the descriptor. */
static bool read_output(struct run *run, int fd)
{
    WISP_SCOPED_STREAM *stream = fdopen(fd, "r");
    WISP_SCOPED_MEMORY char *line = NULL;
    size_t size = 0;
    if (!stream)
        close(fd);
    bool had_memory = stream != NULL;
    while (had_memory && getline(&line, &size, stream) >= 0)
        had_memory = take_line(run, line);
    return had_memory;
}

static bool try_program(struct run *run, const char *program)
{
    run->program = program;
    run->disassembly->instructions.count = 0;
    wisp_copy_text(run->complaint, sizeof(run->complaint), "it printed nothing");
    int ends[2] = {-1, -1};
    pid_t child = 0;
    int failure = pipe2(ends, O_CLOEXEC) == 0 ? start(run, ends[1], &child) : errno;
    wisp_drop_fd(&ends[1]);
    if (failure) {
        wisp_drop_fd(&ends[0]);
        wisp_copy_text(run->complaint, sizeof(run->complaint), strerror(failure));
        return false;
    }
    bool was_read = read_output(run, ends[0]);
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return was_read && status == 0 && run->disassembly->instructions.count > 0;
}

static bool try_all(struct run *run, const struct wisp_elf *elf, struct wisp_error *error)
{
    struct wisp_interner names = {0};
    bool had_memory = wisp_list_objdumps(elf, &names);
    bool worked = false;
    WISP_FOR_EACH (name, &names.entries)
        worked = worked || try_program(run, (const char *)name->data);
    wisp_interner_free(&names);
    if (worked || !had_memory)
        return worked || wisp_fail_memory(error);
    const char *triplet = wisp_usual_triplet(elf);
    return wisp_fail(error, "no objdump on PATH disassembles %.100s; install %s-objdump, or add --objdump PROGRAM",
                     wisp_base_name(run->request->path), triplet ? triplet : "llvm");
}

bool wisp_disassemble(struct wisp_disassembly *disassembly, const struct wisp_code_request *request,
                      struct wisp_error *error)
{
    struct wisp_elf elf;
    if (!wisp_elf_open(&elf, request->path))
        return wisp_fail(error, "cannot read the code in %s", request->path);
    struct run run = {
        .request = request, .disassembly = disassembly, .forces_thumb = request->is_thumb && elf.machine == EM_ARM};
    const char *named = request->objdump ? request->objdump : getenv("OBJDUMP");
    bool worked = false;
    if (named && *named)
        worked = try_program(&run, named) ||
                 wisp_fail(error, "%.100s does not disassemble %.100s: %.180s", named, request->path, run.complaint);
    else
        worked = try_all(&run, &elf, error);
    wisp_elf_close(&elf);
    if (!worked)
        disassembly->instructions.count = 0;
    WISP_SORT(&disassembly->instructions, wisp_compare_keys);
    return worked;
}

void wisp_disassembly_free(struct wisp_disassembly *disassembly)
{
    WISP_FREE_VECTOR(&disassembly->instructions);
    wisp_interner_free(&disassembly->texts);
}
