#include "image/plt.h"

enum {
    REACH = 32,
    INSTRUCTION_SIZE = 4
};

/* Decodes the stub that starts at `code`, whose address is stub->start. */
typedef bool stub_decoder(struct wisp_cursor code, struct wisp_plt_stub *stub);

/* Skips the next `width` bytes if they have this value. */
static bool accept(struct wisp_cursor *code, size_t width, uint64_t value)
{
    struct wisp_cursor ahead = *code;
    if (wisp_take(&ahead, width) != value || ahead.overrun)
        return false;
    *code = ahead;
    return true;
}

static bool decode_x86_64(struct wisp_cursor code, struct wisp_plt_stub *stub)
{
    enum {
        BND = 0xf2,
        JMP_THROUGH_RIP = 0x25ff,
        PUSH_IMMEDIATE = 0x68,
        TWO_BYTE_NOP = 0x9066,
        SHORT = 8,
        LONG = 16
    };
    bool has_endbr = accept(&code, 4, 0xfa1e0ff3);
    bool has_bnd = accept(&code, 1, BND);
    if (!accept(&code, 2, JMP_THROUGH_RIP))
        return false;
    int64_t distance = wisp_take_signed(&code, sizeof(int32_t));
    stub->slot = stub->start + code.offset + (uint64_t)distance;
    stub->size = has_endbr || accept(&code, 1, PUSH_IMMEDIATE) ? LONG : SHORT;
    return stub->size == LONG || has_bnd || accept(&code, 2, TWO_BYTE_NOP);
}

/* [bti c] adrp x16, page; ldr x17, [x16, #low]; add x16, x16, #low; [autia1716] br x17 */
static bool decode_arm64(struct wisp_cursor code, struct wisp_plt_stub *stub)
{
    accept(&code, INSTRUCTION_SIZE, 0xd503245f);
    uint64_t page = (stub->start + code.offset) & ~UINT64_C(0xfff);
    uint32_t adrp = wisp_take_u32(&code);
    uint32_t ldr = wisp_take_u32(&code);
    uint32_t add = wisp_take_u32(&code);
    accept(&code, INSTRUCTION_SIZE, 0xd503219f);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211 || (add & 0xffc003ff) != 0x91000210 ||
        !accept(&code, INSTRUCTION_SIZE, 0xd61f0220))
        return false;
    uint64_t pages = (uint64_t)wisp_sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);
    stub->slot = page + (pages << 12) + (uint64_t)(ldr >> 10 & 0xfff) * sizeof(uint64_t);
    stub->size = code.offset;
    return true;
}

static uint32_t arm_immediate(uint32_t instruction)
{
    uint32_t value = instruction & 0xff;
    unsigned rotation = (instruction >> 8 & 0xf) * 2;
    return rotation ? value >> rotation | value << (32 - rotation) : value;
}

/* [bx pc; and a filler, for Thumb callers] add ip, pc, #high; add ip, ip, #middle, once or twice; ldr pc, [ip, #low]!
 */
static bool decode_arm(struct wisp_cursor code, struct wisp_plt_stub *stub)
{
    enum {
        BX_PC = 0x4778,
        PC_AHEAD = 8
    };
    if (accept(&code, 2, BX_PC))
        wisp_skip(&code, 2);
    uint32_t slot = (uint32_t)(stub->start + code.offset) + PC_AHEAD;
    uint32_t instruction = wisp_take_u32(&code);
    if ((instruction & 0xfffff000) != 0xe28fc000)
        return false;
    do {
        slot += arm_immediate(instruction);
        instruction = wisp_take_u32(&code);
    } while ((instruction & 0xfffff000) == 0xe28cc000);
    stub->slot = slot + (instruction & 0xfff);
    stub->size = code.offset;
    return (instruction & 0xfffff000) == 0xe5bcf000;
}

static const struct layout {
    const struct wisp_arch *arch;
    stub_decoder *decode;
    unsigned alignment, longest;
} layouts[] = {
    {&wisp_arch_x86_64, decode_x86_64, 8, 16},
    {&wisp_arch_arm64, decode_arm64, 4, 24},
    {&wisp_arch_arm, decode_arm, 4, 20},
    {0},
};

/* With section headers, most addresses are ruled out without a read. */
static bool may_be_in_plt(const struct wisp_elf *elf, uint64_t address)
{
    WISP_FOR_EACH (section, &elf->sections)
        if ((section->flags & SHF_EXECINSTR) && address - section->address < section->size)
            return strstr(section->name, "plt") != NULL;
    return true;
}

/* The header of arm64's PLT ends like a stub, after this push. */
static bool follows_header_push(const struct wisp_elf *elf, const uint8_t *start)
{
    return elf->arch == &wisp_arch_arm64 && wisp_load(start - INSTRUCTION_SIZE, INSTRUCTION_SIZE, false) == 0xa9bf7bf0;
}

bool wisp_plt_stub_at(struct wisp_elf *elf, uint64_t address, struct wisp_plt_stub *stub)
{
    const struct layout *layout = layouts;
    while (layout->arch && layout->arch != elf->arch)
        layout++;
    const struct wisp_elf_segment *segment = wisp_elf_segment_at(elf, address);
    if (!layout->arch || !segment || !may_be_in_plt(elf, address))
        return false;

    /* What lies outside the segment stays 0. */
    uint8_t window[2 * REACH] = {0};
    uint64_t middle = address / layout->alignment * layout->alignment;
    uint64_t before = WISP_MIN(middle - segment->address, REACH);
    uint64_t after = WISP_MIN(segment->address + segment->file_size - middle, REACH);
    if (!wisp_elf_read_at(elf, middle - before, window + REACH - before, (size_t)(before + after)))
        return false;

    /* The earliest start first, so that an optional first instruction belongs to its stub. */
    for (size_t at = REACH + layout->alignment - layout->longest; at <= REACH; at += layout->alignment) {
        /* Instructions are little endian even where data is not. */
        struct wisp_cursor code = wisp_cursor_over((struct wisp_bytes){window + at, sizeof(window) - at}, false);
        stub->start = middle + at - REACH;
        if (layout->decode(code, stub) && address - stub->start < stub->size)
            return !follows_header_push(elf, window + at);
    }
    return false;
}
