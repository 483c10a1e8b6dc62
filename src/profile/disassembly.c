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
    MAX_ARGUMENTS = 20,
    MAX_OPTION_SIZE = 40,
    MNEMONIC_WIDTH = 7,
    HEXADECIMAL = 16
};

struct run {
    const struct wisp_code_request *request;
    struct wisp_disassembly *disassembly;
    const char *program;
    const struct wisp_elf *elf;
    char complaint[WISP_FINDING_TEXT_SIZE]; /* why the program gave nothing */
};

struct command {
    union {
        const char *words[MAX_ARGUMENTS];
        char *const passed[MAX_ARGUMENTS];
    };
    char texts[MAX_ARGUMENTS][MAX_OPTION_SIZE];
    size_t count;
};

static void add_word(struct command *command, const char *word)
{
    command->words[command->count++] = word;
}

static void add_address(struct command *command, const char *option, uint64_t address)
{
    snprintf(command->texts[command->count], MAX_OPTION_SIZE, "%s=0x%" PRIx64, option, address);
    add_word(command, command->texts[command->count]);
}

/*
 * objdump finds no code in a file without section headers. In a stripped ARM file it takes the instruction set from the
 * nearest exported symbol, and can be made to assume Thumb, but not ARM. Such code is given to it as plain bytes.
 */
static bool add_plain_bytes(struct command *command, const struct run *run)
{
    const struct wisp_elf *elf = run->elf;
    const struct wisp_elf_segment *segment = wisp_elf_segment_at(elf, run->request->start);
    bool may_mislead = elf->machine == EM_ARM && !run->request->is_thumb && !wisp_elf_section_of_type(elf, SHT_SYMTAB);
    if ((elf->sections.count > 0 && !may_mislead) || !segment || !wisp_objdump_machine(elf))
        return false;
    add_word(command, "--disassemble-all");
    add_word(command, "--target=binary");
    add_word(command, "--architecture");
    add_word(command, wisp_objdump_machine(elf));
    add_word(command, elf->big_endian && !(elf->machine == EM_ARM && (elf->flags & EF_ARM_BE8)) ? "-EB" : "-EL");
    add_address(command, "--adjust-vma", segment->address - segment->offset);
    return true;
}

static void make_command(struct command *command, const struct run *run)
{
    bool is_llvm = strstr(wisp_base_name(run->program), "llvm") != NULL;
    add_word(command, run->program);
    if (is_llvm || !add_plain_bytes(command, run))
        add_word(command, "--disassemble");
    add_word(command, "--disassemble-zeroes");
    add_word(command, "--demangle");
    add_word(command, "--no-show-raw-insn");
    add_address(command, "--start-address", run->request->start);
    add_address(command, "--stop-address", run->request->end);
    if (run->request->is_thumb && run->elf->machine == EM_ARM)
        add_word(command, is_llvm ? "--triple=thumbv7a" : "-Mforce-thumb");
    if (!is_llvm)
        add_word(command, "--");
    add_word(command, run->request->path);
}

/* Returns an errno value, or 0. */
static int start(const struct run *run, int output, pid_t *child)
{
    struct command command = {.count = 0};
    make_command(&command, run);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    int failure = posix_spawnp(child, run->program, &actions, NULL, command.passed, environ);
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
    struct wisp_listed_instruction instruction = {.address = strtoull(line, &end, HEXADECIMAL)};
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

static bool try_all(struct run *run, struct wisp_error *error)
{
    struct wisp_interner names = {0};
    bool had_memory = wisp_list_objdumps(run->elf, &names);
    bool worked = false;
    WISP_FOR_EACH (name, &names.entries)
        worked = worked || try_program(run, (const char *)name->data);
    wisp_interner_free(&names);
    if (worked || !had_memory)
        return worked || wisp_fail_memory(error);
    const char *triplet = wisp_usual_triplet(run->elf);
    return wisp_fail(error, "no objdump on PATH disassembles %.100s; install %s-objdump, or add --objdump PROGRAM",
                     wisp_base_name(run->request->path), triplet ? triplet : "llvm");
}

bool wisp_disassemble(struct wisp_disassembly *disassembly, const struct wisp_code_request *request,
                      struct wisp_error *error)
{
    struct wisp_elf elf;
    if (!wisp_elf_open(&elf, request->path))
        return wisp_fail(error, "cannot read the code in %s", request->path);
    struct run run = {.request = request, .disassembly = disassembly, .elf = &elf};
    const char *named = request->objdump ? request->objdump : getenv("OBJDUMP");
    bool worked = false;
    if (named && *named)
        worked = try_program(&run, named) ||
                 wisp_fail(error, "%.100s does not disassemble %.100s: %.180s", named, request->path, run.complaint);
    else
        worked = try_all(&run, error);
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
