/* Rules from ARM, Thumb and arm64 machine code, and from EXIDX. The code is given as its encodings. */
#include "elf_files.h"
#include "unwind/exidx.h"
#include "unwind/walk.h"

enum {
    THUMB_RETURN = WISP_FRAME_RETURN | WISP_FRAME_THUMB,
    PADDING = 64 /* of zeros after the code, so that no walk sees what follows it in the file */
};

struct image {
    struct wisp_elf elf;
    struct wisp_rules *rules;
};

static void image_close(struct image *image)
{
    wisp_rules_free(image->rules);
    wisp_elf_close(&image->elf);
}

/* `width` is that of each unit: 2 for Thumb, else 4. */
static struct elf_draft draft_of(uint16_t machine, size_t width, const uint32_t *units, size_t count)
{
    WISP_SCOPED(wisp_buffer_free) struct wisp_buffer code = {0};
    for (size_t i = 0; i < count + PADDING / width; i++)
        put_number(&code, i < count ? units[i] : 0, width, false);
    struct elf_draft draft = {.machine = machine, .word = machine == EM_ARM ? 4 : 8};
    elf_add_text(&draft, bytes_of(&code));
    return draft;
}

static void image_open(struct image *image, struct elf_draft draft, const struct draft_frame *frames, size_t count)
{
    if (count > 0)
        elf_add_frames(&draft, EH_FRAME, frames, count);
    elf_finish_and_parse(&draft, &image->elf);
    image->rules = MUST(wisp_rules_new(&image->elf, NULL));
}

#define IMAGE(name, machine, width, ...)                  \
    static const uint32_t name##_units[] = {__VA_ARGS__}; \
    WISP_SCOPED(image_close) struct image name;           \
    image_open(&(name), draft_of(machine, width, name##_units, WISP_COUNT_OF(name##_units)), NULL, 0)
#define THUMB(name, ...) IMAGE(name, EM_ARM, 2, __VA_ARGS__)
#define ARM(name, ...) IMAGE(name, EM_ARM, 4, __VA_ARGS__)
#define ARM64(name, ...) IMAGE(name, EM_AARCH64, 4, __VA_ARGS__)
#define ARM64_WITH_TABLE(name, frames, ...)                                                         \
    static const uint32_t name##_units[] = {__VA_ARGS__};                                           \
    WISP_SCOPED(image_close) struct image name;                                                     \
    image_open(&(name), draft_of(EM_AARCH64, 4, name##_units, WISP_COUNT_OF(name##_units)), frames, \
               WISP_COUNT_OF(frames))

#define NOP 0xd503201f
#define TWELVE_NOPS NOP, NOP, NOP, NOP, NOP, NOP, NOP, NOP, NOP, NOP, NOP, NOP

static void describe_place(FILE *out, struct wisp_place place)
{
    char base[sizeof("r255")] = "cfa";
    if (place.base != WISP_BASE_CFA)
        snprintf(base, sizeof(base), "r%u", place.base);
    if (place.kind == WISP_PLACE_UNKNOWN)
        fputc('?', out);
    else
        fprintf(out, place.kind == WISP_PLACE_SAVED ? "[%s%+d]" : "%s%+d", base, (int)place.offset);
}

/* "CFA RETURN-ADDRESS REGISTER=PLACE..." */
static const char *describe(const struct wisp_rule *rule)
{
    static const char *const kinds[] = {"none", NULL, "root", "not a return"};
    if (rule->kind != WISP_RULE_STEP)
        return kinds[rule->kind];
    struct capture capture;
    FILE *out = capture_start(&capture);
    describe_place(out, rule->cfa);
    fputc(' ', out);
    describe_place(out, rule->return_address);
    for (unsigned i = 0; i < rule->count && !(rule->flags & WISP_RULE_SIGNAL); i++) {
        fprintf(out, " %u=", rule->registers[i].target);
        describe_place(out, rule->registers[i]);
    }
    return capture_end(&capture);
}

static const struct wisp_known_site *site_at(struct image *image, unsigned offset, unsigned flags)
{
    return MUST(wisp_rules_at(image->rules, TEXT - BASE + offset, flags));
}

#define assert_rule(image, offset, flags, text) \
    assert_string_equal(describe(site_at(&(image), offset, flags)->rule), text)

TEST(thumb_is_right_at_each_step_of_prologue_and_epilogue)
{
    /* push {r4, lr}; sub sp, #8; movs r4, r0; bl; adds r0, r0, r4; add sp, #8; pop {r4, pc} */
    THUMB(f, 0xb510, 0xb082, 0x0004, 0xf7ff, 0xf800, 0x1900, 0xb002, 0xbd10);
    assert_rule(f, 10, THUMB_RETURN, "r13+16 [cfa-4] 4=[cfa-8]");
    assert_rule(f, 0, 0, "r13+0 r14+0");
    assert_rule(f, 2, 0, "r13+8 [cfa-4] 4=[cfa-8]");
    assert_rule(f, 4, 0, "r13+16 [cfa-4] 4=[cfa-8]");
    assert_rule(f, 12, 0, "r13+16 [cfa-4] 4=[cfa-8]");
    assert_rule(f, 14, 0, "r13+8 [cfa-4] 4=[cfa-8]");
    assert_true(site_at(&f, 12, 0)->is_thumb);
    assert_int_equal(site_at(&f, 12, 0)->into_function, 12);
    assert_rule(f, 12, THUMB_RETURN, "not a return");
}

TEST(a_function_that_never_returns_is_known_by_its_prologue)
{
    /* push {r3, lr}; 1: bl; b 1b */
    THUMB(f, 0xb508, 0xf7ff, 0xf800, 0xe7fc);
    assert_rule(f, 6, THUMB_RETURN, "r13+8 [cfa-4]");
    assert_rule(f, 6, 0, "r13+8 [cfa-4]");
}

TEST(a_caller_that_was_never_saved_is_refused)
{
    /* A whole function; then, as clang makes one that never returns: sub sp, sp, #8; 1: bl; b 1b */
    ARM(f, 0xe92d4010, 0xebffff00, 0xe8bd8010, 0xe24dd008, 0xebffff00, 0xeafffffd);
    assert_rule(f, 20, WISP_FRAME_RETURN, "none");
    assert_rule(f, 20, 0, "none");
}

TEST(a_function_with_no_prologue_does_not_borrow_the_one_before)
{
    /* push {r4, lr}; bl 1f; cmp r0, #0; popeq {r4, pc}; bl abort; and then the next function: 1: bl; b 1b */
    ARM(f, 0xe92d4010, 0xeb000002, 0xe3500000, 0x08bd8010, 0xebffff00, 0xebffff00, 0xeafffffd);
    assert_rule(f, 8, WISP_FRAME_RETURN, "r13+8 [cfa-4] 4=[cfa-8]");
    assert_rule(f, 24, WISP_FRAME_RETURN, "none");
    assert_rule(f, 24, 0, "none");
}

TEST(constants_after_a_call_are_not_run)
{
    /* push {r4, r5, r6, lr}; ldr r0, [pc, #4]; bl; a constant that reads as pop {r4, pc} */
    THUMB(f, 0xb570, 0x4801, 0xf7ff, 0xf800, 0xbd10, 0x0000);
    assert_rule(f, 8, THUMB_RETURN, "r13+16 [cfa-4] 4=[cfa-16] 5=[cfa-12] 6=[cfa-8]");
}

TEST(alloca_goes_by_the_frame_pointer)
{
    /* push {r7, lr}; add r7, sp, #0; sub.w sp, sp, r0; bl; mov sp, r7; pop {r7, pc} */
    THUMB(f, 0xb580, 0xaf00, 0xebad, 0x0d00, 0xf7ff, 0xf800, 0x46bd, 0xbd80);
    assert_rule(f, 12, THUMB_RETURN, "r7+8 [cfa-4] 7=[cfa-8]");
}

TEST(room_for_variable_arguments_counts)
{
    /* push {r1, r2, r3}; push {lr}; bl; pop {lr}; add sp, sp, #12; bx lr */
    ARM(f, 0xe92d000e, 0xe52de004, 0xebffff00, 0xe49de004, 0xe28dd00c, 0xe12fff1e);
    assert_rule(f, 12, WISP_FRAME_RETURN, "r13+16 [cfa-16]");
    assert_rule(f, 4, 0, "r13+12 r14+0");
    assert_rule(f, 16, 0, "r13+12 r14+0");
    assert_false(site_at(&f, 4, 0)->is_thumb);
}

TEST(a_conditional_pop_counts_only_on_the_path_that_leaves)
{
    /* push {r4, lr}; cmp r0, #0; popeq {r4, lr}; beq elsewhere; 1: bl; b 1b */
    ARM(f, 0xe92d4010, 0xe3500000, 0x08bd4010, 0x0affff00, 0xebffff00, 0xeafffffd);
    assert_rule(f, 20, WISP_FRAME_RETURN, "r13+8 [cfa-4] 4=[cfa-8]");
}

TEST(a_table_that_reads_as_pushes_is_no_prologue)
{
    /* push {r4, lr}; cmp r0, #1; tbb [pc, r0]; entries 1 and 0xb5, which read as push {r0, lr}; 1: bl; b 1b */
    THUMB(f, 0xb510, 0x2801, 0xe8df, 0xf000, 0xb501, 0xf7ff, 0xf800, 0xe7fc);
    assert_rule(f, 14, THUMB_RETURN, "r13+8 [cfa-4] 4=[cfa-8]");
}

TEST(apcs_frames_load_the_stack_pointer)
{
    /* mov ip, sp; push {fp, ip, lr, pc}; sub fp, ip, #4; bl; ldm sp, {fp, sp, pc} */
    ARM(f, 0xe1a0c00d, 0xe92dd800, 0xe24cb004, 0xebffff00, 0xe89da800);
    assert_rule(f, 16, WISP_FRAME_RETURN, "r13+16 [cfa-8] 11=[cfa-16]");
    assert_rule(f, 4, 0, "r12+0 r14+0");
    assert_rule(f, 16, 0, "[r13+4] [r13+8] 11=[r13+0]");
}

TEST(a_veneer_is_followed_into_the_other_state)
{
    /* ldr pc, [pc, #-4]; the address of the Thumb code after it: adds r0, #1; bx lr */
    ARM(f, 0xe51ff004, TEXT + 9, 0x47703001, 0xe1a00000, 0xe3a00000, 0xe3a00000, 0xe12fff1e);
    struct wisp_rule rule;
    assert_true(wisp_analyse(&f.rules->analysis, (struct wisp_site){TEXT, 0}, &rule));
    assert_string_equal(describe(&rule), "r13+0 r14+0");
}

TEST(a_trapped_vpush_has_not_run)
{
    /* push {r3, lr}; vpush {d8}; bl; vpop {d8}; pop {r3, pc} */
    THUMB(f, 0xb508, 0xed2d, 0x8b02, 0xf7ff, 0xf800, 0xecbd, 0x8b02, 0xbd08);
    assert_rule(f, 6, 0, "r13+16 [cfa-4]");
    assert_rule(f, 6, WISP_SITE_IN_KERNEL, "r13+8 [cfa-4]");
}

TEST(signal_trampolines_and_thread_starts_are_known)
{
    /* mov r7, #119; svc 0; mov r7, #173; svc 0; then as in clone: mov r7, #120; svc 0; cmp r0, #0; bxne lr; blx r3; */
    ARM(f, 0xe3a07077, 0xef000000, 0xe3a070ad, 0xef000000, 0xe3a07078, 0xef000000, 0xe3500000, 0x112fff1e, 0xe12fff33,
        0xe3a07001, 0xef000000); /* mov r7, #1; svc 0 */
    assert_rule(f, 8, WISP_FRAME_RETURN, "[r13+212] [r13+220]");
    assert_rule(f, 4, 0, "[r13+84] [r13+92]");
    assert_rule(f, 36, WISP_FRAME_RETURN, "root");
    assert_int_equal(site_at(&f, 24, 0)->rule->flags, WISP_RULE_NEW_THREAD);
}

static bool find_vectors(void *context, uint64_t address, struct wisp_code_region *region)
{
    *region = (struct wisp_code_region){.start = WISP_ARM_VECTORS, .size = WISP_ARM_VECTORS_SIZE, .is_generated = true};
    if (address < WISP_ARM_VECTORS)
        *region = (struct wisp_code_region){BASE, 0x1000, 0, NULL, ((struct image *)context)->rules, false};
    return address - region->start < region->size;
}

TEST(the_kernels_helpers_return_through_lr)
{
    /* mov lr, pc; sub pc, r3, #31; mov r7, #1; svc 0 */
    ARM(f, 0xe1a0e00f, 0xe243f01f, 0xe3a07001, 0xef000000);
    struct wisp_registers registers = {.pc = 0xffff0fe4, .values = {[13] = 0x7000, [14] = TEXT + 8}, .known = 0x7fff};
    struct wisp_frame items[4];
    struct wisp_frames frames = {.items = items, .limit = WISP_COUNT_OF(items)};
    struct wisp_address_space space = {.find = find_vectors, .context = &f};
    struct wisp_walk walk;
    wisp_walk_start(&walk, &wisp_unwind_arm, &registers);
    assert_int_equal(wisp_walk_run(&walk, &(struct wisp_memory){0}, &space, &frames), WISP_ENDING_WHOLE);
    assert_int_equal(frames.count, 2);
}

TEST(arm64_without_a_frame_pointer)
{
    /* paciasp; sub sp, sp, #48; stp x19, x30, [sp, #32]; bl; ldp x19, x30, [sp, #32]; add sp, sp, #48; autiasp; ret */
    ARM64(f, 0xd503233f, 0xd100c3ff, 0xa9027bf3, 0x97ffff00, 0xa9427bf3, 0x9100c3ff, 0xd50323bf, 0xd65f03c0);
    assert_rule(f, 16, WISP_FRAME_RETURN, "r31+48 [cfa-8] 19=[cfa-16]");
    assert_rule(f, 4, 0, "r31+0 r30+0");
    assert_rule(f, 8, 0, "r31+48 r30+0");
    assert_rule(f, 20, 0, "r31+48 r30+0");
}

TEST(a_table_that_describes_a_prologue_only_at_its_end_is_mended)
{
    /* From the fifth instruction on, the CFA is x29 + 32, and x30 and x29 are saved. */
    const struct draft_frame frames[] = {{TEXT, 24, BYTES("\x50\x0c\x1d\x20\x9e\x03\x9d\x04")}};
    /* sub sp, sp, #64; stp x29, x30, [sp, #32]; add x29, sp, #32; str d8, [sp, #48]; 1: bl; b 1b */
    ARM64_WITH_TABLE(f, frames, 0xd10103ff, 0xa9027bfd, 0x910083fd, 0xfd001be8, 0x97ffff00, 0x17ffffff);
    assert_rule(f, 0, 0, "r31+0 r30+0");
    assert_rule(f, 4, 0, "r31+64 r30+0");
    assert_rule(f, 8, 0, "r31+64 [cfa-24] 29=[cfa-32]");
    assert_rule(f, 12, 0, "r29+32 [cfa-24] 29=[cfa-32]");
}

TEST(a_table_without_the_epilogue_before_a_tail_call_is_mended)
{
    const struct draft_frame frames[] = {{TEXT, 16, BYTES("\x44\x0e\x10\x9e\x02")},
                                         {TEXT + 16, 12, BYTES("\x44\x0e\x10\x9e\x02")}};
    /* str x30, [sp, #-16]!; bl; ldr x30, [sp], #16; b 1f; and the next function: 1: str x30, [sp, #-16]!; 2: bl; b 2b
     */
    ARM64_WITH_TABLE(f, frames, 0xf81f0ffe, 0x97ffff00, 0xf84107fe, 0x14000001, 0xf81f0ffe, 0x97ffff00, 0x17ffffff);
    assert_rule(f, 8, 0, "r31+16 [cfa-16]");
    assert_rule(f, 12, 0, "r31+0 r30+0");
}

TEST(a_row_that_outlasts_its_frame_does_not_mend_the_rows_before)
{
    const struct draft_frame frames[] = {{TEXT, 60, BYTES("\x44\x0e\x10")}};
    /* sub sp, sp, #16; more than an epilogue's length; add sp, sp, #16; ret */
    ARM64_WITH_TABLE(f, frames, 0xd10043ff, TWELVE_NOPS, 0x910043ff, 0xd65f03c0);
    assert_rule(f, 0, 0, "r31+0 r30+0");
    assert_rule(f, 4, 0, "r31+16 r30+0");
}

TEST(arm64_with_a_big_frame_that_never_ends)
{
    /* mov x12, #0x2010; sub sp, sp, x12; stp x29, x30, [sp]; mov x29, sp; 1: bl; b 1b */
    ARM64(f, 0xd284020c, 0xcb2c63ff, 0xa9007bfd, 0x910003fd, 0x97ffff00, 0x17ffffff);
    assert_rule(f, 20, WISP_FRAME_RETURN, "r31+8208 [cfa-8200] 29=[cfa-8208]");
}

/* An index of one entry, whose second word is the first here. The others follow it, as its table. */
static const char *exidx_rule(const uint32_t *words, size_t count)
{
    uint32_t units[8] = {0xe1a00000, 0x7ffffffc};
    memcpy(units + 2, words, count * sizeof(*words));
    WISP_SCOPED(image_close) struct image image;
    image_open(&image, draft_of(EM_ARM, 4, units, 2 + count), NULL, 0);
    assert_true(WISP_PUSH(&image.elf.segments,
                          (struct wisp_elf_segment){.type = PT_ARM_EXIDX, .address = TEXT + 4, .file_size = 8}));
    struct wisp_rule rule;
    return wisp_exidx_rule(&image.rules->code, TEXT + 2, &rule) ? describe(&rule) : "refused";
}

#define assert_exidx(text, ...) \
    assert_string_equal(exidx_rule((const uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / 4), text)

TEST(exidx_in_each_of_its_forms)
{
    assert_exidx("r13+20 [cfa-4] 4=[cfa-12] 5=[cfa-8]", 0x8001a9b0);
    assert_exidx("r7+8 [cfa-4] 7=[cfa-8]", 0x80978408);
    assert_exidx("r13+0 r14+0", 0x80b0b0b0);
    /* In the table: 1,028 bytes, two doubles, r3 and lr; by the compact model, and after a personality routine. */
    assert_exidx("r13+1052 [cfa-4]", 4, 0x8102b280, 0x01c981b1, 0x088400b0);
    assert_exidx("r13+24 [cfa-4] 4=[cfa-8]", 4, 0x100, 0x00c981a8);
    assert_exidx("refused", 1);
    assert_exidx("refused", 0x808000b0);
    assert_exidx("refused", 0x809db0b0);
    assert_exidx("refused", 0x7000000);
}

TEST(random_code_gives_rules_or_refusals)
{
    static const uint32_t likely[] = {0xe92d4010, 0xe8bd8010, 0xb082b510, 0xbd10b002, 0xf800f7ff, 0xf000e8df,
                                      0xeb000010, 0x4801bf08, 0xa9bf7bfd, 0xd65f03c0, 0x94000004, 0xa8c17bfd};
    uint64_t seed = 9;
    size_t found = 0;
    for (unsigned round = 0; round < 60; round++) {
        uint32_t units[128];
        for (size_t i = 0; i < WISP_COUNT_OF(units); i++)
            units[i] = random_below(&seed, 2) ? (uint32_t)random_next(&seed)
                                              : likely[random_below(&seed, WISP_COUNT_OF(likely))];
        WISP_SCOPED(image_close) struct image image;
        image_open(&image, draft_of(round % 3 ? EM_ARM : EM_AARCH64, 4, units, WISP_COUNT_OF(units)), NULL, 0);
        for (unsigned offset = 0; offset < sizeof(units); offset += 6) {
            const struct wisp_rule *rule = site_at(&image, offset, random_below(&seed, 8))->rule;
            assert_in_range(rule->count, 0, WISP_MAX_REGISTERS);
            found += rule->kind == WISP_RULE_STEP;
        }
    }
    assert_true(found > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thumb_is_right_at_each_step_of_prologue_and_epilogue),
        cmocka_unit_test(a_function_that_never_returns_is_known_by_its_prologue),
        cmocka_unit_test(a_caller_that_was_never_saved_is_refused),
        cmocka_unit_test(a_function_with_no_prologue_does_not_borrow_the_one_before),
        cmocka_unit_test(constants_after_a_call_are_not_run),
        cmocka_unit_test(alloca_goes_by_the_frame_pointer),
        cmocka_unit_test(room_for_variable_arguments_counts),
        cmocka_unit_test(a_conditional_pop_counts_only_on_the_path_that_leaves),
        cmocka_unit_test(a_table_that_reads_as_pushes_is_no_prologue),
        cmocka_unit_test(apcs_frames_load_the_stack_pointer),
        cmocka_unit_test(a_veneer_is_followed_into_the_other_state),
        cmocka_unit_test(a_trapped_vpush_has_not_run),
        cmocka_unit_test(signal_trampolines_and_thread_starts_are_known),
        cmocka_unit_test(the_kernels_helpers_return_through_lr),
        cmocka_unit_test(arm64_without_a_frame_pointer),
        cmocka_unit_test(a_table_that_describes_a_prologue_only_at_its_end_is_mended),
        cmocka_unit_test(a_table_without_the_epilogue_before_a_tail_call_is_mended),
        cmocka_unit_test(a_row_that_outlasts_its_frame_does_not_mend_the_rows_before),
        cmocka_unit_test(arm64_with_a_big_frame_that_never_ends),
        cmocka_unit_test(exidx_in_each_of_its_forms),
        cmocka_unit_test(random_code_gives_rules_or_refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
