#include "unwind/instruction.h"

void wisp_decode_instruction(struct wisp_code *code, uint32_t address, struct wisp_instruction *instruction)
{
    const struct wisp_isa *isa = wisp_isa_at(code, address);
    *instruction = (struct wisp_instruction){.size = isa->alignment,
                                             .condition = WISP_ALWAYS,
                                             .rd = WISP_NO_REGISTER,
                                             .rn = WISP_NO_REGISTER,
                                             .rm = WISP_NO_REGISTER};
    /* Zeros lie between sections and outside the file. As an instruction they would do nothing, for ever. */
    uint32_t bits = wisp_code_bits(code, address);
    if (bits == 0 || (address & ~1U) % isa->alignment != 0)
        instruction->flow = WISP_FLOW_DEAD_END;
    else
        isa->decode(bits, address & ~1U, instruction);
}
