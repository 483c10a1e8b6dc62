/* Walks over stacks that are filled in by hand, and over random ones. */
#include "process.h"
#include "unwind/echo.h"

#define PROCESS(name, machine, form)                \
    WISP_SCOPED(process_close) struct process name; \
    process_open(&(name), machine, form)

#define assert_walk(process, pc, names, ending)                     \
    do {                                                            \
        enum wisp_ending ended = process_walk(&(process), pc);      \
        assert_string_equal(frame_names(&(process).frames), names); \
        assert_int_equal(ended, WISP_ENDING_##ending);              \
    } while (0)

enum {
    RBP = 6,
    X29 = 29,
    X30 = 30,
    BODY = 8 /* bytes into a function, past its prologue */
};

static const uint16_t machines[] = {EM_X86_64, EM_AARCH64};

TEST(each_form_of_table_leads_to_the_root)
{
    for (unsigned i = 0; i < 2 * TABLE_FORM_COUNT; i++) {
        PROCESS(p, machines[i % 2], i / 2);
        set_slot(&p, 3, return_into(&p, OTHER));
        set_slot(&p, 7, return_into(&p, START));
        assert_walk(p, address_of(PLAIN) + BODY, "plain! other start", WHOLE);
        assert_int_equal(p.items[0].into_function, BODY);
        assert_int_equal(p.items[1].offset, return_into(&p, OTHER) - LOADED_AT);
    }
}

TEST(x86_64_follows_a_prologue_and_a_saved_frame_pointer)
{
    PROCESS(p, EM_X86_64, EH_FRAME);
    set_register(&p, RBP, slot_address(10));
    set_slot(&p, 0, return_into(&p, FRAMED));
    set_slot(&p, 10, slot_address(20));
    set_slot(&p, 11, return_into(&p, FRAMED));
    set_slot(&p, 21, return_into(&p, START));
    assert_walk(p, address_of(PLAIN) + 3, "plain! framed framed start", WHOLE);
    assert_walk(p, address_of(PLAIN) + 4, "plain!", BAD_FRAME);
}

TEST(x86_64_passes_a_stub_before_and_after_its_push)
{
    PROCESS(p, EM_X86_64, EH_FRAME_WITH_HEADER);
    set_slot(&p, 0, return_into(&p, START));
    assert_walk(p, address_of(STUB) + 6, "stub! start", WHOLE);
    set_slot(&p, 0, 7);
    set_slot(&p, 1, return_into(&p, START));
    assert_walk(p, address_of(STUB) + 11, "stub! start", WHOLE);
}

TEST(x86_64_passes_a_signal_frame)
{
    PROCESS(p, EM_X86_64, EH_FRAME);
    set_slot(&p, 0, address_of(SIGRETURN));
    set_slot(&p, 1 + 15, slot_address(50));  /* rbp */
    set_slot(&p, 1 + 20, slot_address(40));  /* rsp */
    set_slot(&p, 1 + 21, address_of(OTHER)); /* its very first byte: one less would be in PLAIN's body */
    set_slot(&p, 40, return_into(&p, FRAMED));
    set_slot(&p, 51, return_into(&p, START));
    assert_walk(p, address_of(LEAF), "leaf! sigreturn! other! framed start", WHOLE);
}

TEST(x86_64_follows_frame_pointers_through_generated_code)
{
    PROCESS(p, EM_X86_64, EH_FRAME);
    p.generated_code = BYTES("\x55\x48\x89\xe5\x90\xc3");
    set_register(&p, RBP, slot_address(4));
    set_slot(&p, 0, GENERATED + 0x100);
    set_slot(&p, 1, GENERATED + 0x200);
    set_slot(&p, 5, return_into(&p, PLAIN));
    set_slot(&p, 9, return_into(&p, START));
    assert_walk(p, GENERATED + 16, "?! ? plain start", WHOLE);
    assert_int_equal(p.items[1].offset, GENERATED + 0x100);
    assert_walk(p, GENERATED + 17, "?! ? plain start", WHOLE);
    assert_int_equal(p.items[1].offset, GENERATED + 0x200);
    assert_walk(p, GENERATED + 20, "?! plain start", WHOLE);
    assert_walk(p, GENERATED + 21, "?! ? plain start", WHOLE);
    set_register(&p, RBP, 42);
    assert_walk(p, GENERATED + 20, "?!", NO_RULE);
}

TEST(arm64_takes_the_caller_of_a_leaf_or_stub_from_the_link_register)
{
    PROCESS(p, EM_AARCH64, EH_FRAME);
    set_register(&p, X30, return_into(&p, PLAIN));
    set_slot(&p, 3, return_into(&p, START));
    assert_walk(p, address_of(LEAF), "leaf! plain start", WHOLE);
    assert_walk(p, address_of(STUB) + 8, "stub! plain start", WHOLE);
    /* Only the innermost frame has that register. */
    set_slot(&p, 3, return_into(&p, LEAF));
    assert_int_not_equal(process_walk(&p, address_of(LEAF)), WISP_ENDING_WHOLE);
    assert_string_equal(frame_names(&p.frames), "leaf! plain leaf");
}

TEST(arm64_strips_signatures_above_48_and_39_bits)
{
    const uint64_t signatures[] = {UINT64_C(0x005a) << 48, UINT64_C(0x5a7f) << 39};
    for (size_t i = 0; i < WISP_COUNT_OF(signatures); i++) {
        PROCESS(p, EM_AARCH64, EH_FRAME);
        set_slot(&p, 3, return_into(&p, OTHER) | signatures[i]);
        set_slot(&p, 7, return_into(&p, START) | signatures[i]);
        assert_walk(p, address_of(PLAIN) + BODY, "plain! other start", WHOLE);
        assert_int_equal(p.items[1].offset, return_into(&p, OTHER) - LOADED_AT);
    }
}

TEST(arm64_passes_a_signal_frame)
{
    enum {
        X0 = 39
    };
    PROCESS(p, EM_AARCH64, EH_FRAME);
    set_register(&p, X30, address_of(SIGRETURN));
    set_slot(&p, X0 + 30, return_into(&p, PLAIN));
    set_slot(&p, X0 + 31, slot_address(100));
    set_slot(&p, X0 + 32, address_of(LEAF));
    set_slot(&p, 103, return_into(&p, START));
    assert_walk(p, address_of(LEAF) + BODY, "leaf! sigreturn! leaf! plain start", WHOLE);
}

/* A frame record does not say where its frame ends, so the caller's own record must. */
TEST(arm64_returns_from_generated_code_to_tables)
{
    PROCESS(p, EM_AARCH64, EH_FRAME);
    set_register(&p, X29, slot_address(2));
    set_slot(&p, 2, slot_address(12));
    set_slot(&p, 3, return_into(&p, PLAIN));
    set_slot(&p, 13, return_into(&p, START));
    assert_walk(p, GENERATED + 0x100, "?! plain start", WHOLE);
}

TEST(each_ending_has_its_cause)
{
    for (size_t i = 0; i < WISP_COUNT_OF(machines); i++) {
        PROCESS(p, machines[i], EH_FRAME);
        uint64_t pc = address_of(PLAIN) + BODY;
        assert_walk(p, 0x1234, "", BAD_FRAME);
        set_slot(&p, 3, STACK);
        assert_walk(p, pc, "plain!", BAD_FRAME);
        set_slot(&p, 3, return_into(&p, OTHER) + 8); /* code, but after no call */
        assert_walk(p, pc, "plain!", BAD_FRAME);
        set_slot(&p, 3, return_into(&p, BROKEN));
        assert_walk(p, pc, "plain! broken", NO_RULE);
        set_slot(&p, 3, FILELESS + 16);
        assert_walk(p, pc, "plain! ?", NO_IMAGE);
        p.memory.copy.size = 31;
        assert_walk(p, pc, "plain!", COPY_ENDED);
        assert_int_equal(p.walk.missed_address, slot_address(3));
        p.memory.copy.size = 0;
        assert_walk(p, pc, "plain!", NO_STACK);
    }
}

TEST(a_signal_frame_that_leads_to_itself_ends)
{
    PROCESS(p, EM_X86_64, EH_FRAME);
    set_slot(&p, 20, STACK);
    set_slot(&p, 21, address_of(SIGRETURN));
    assert_int_equal(process_walk(&p, address_of(SIGRETURN)), WISP_ENDING_TOO_DEEP);
    assert_int_equal(p.frames.count, MAX_FRAMES);
}

TEST(a_chain_from_the_kernel_is_kept_up_to_its_first_junk)
{
    PROCESS(p, EM_X86_64, EH_FRAME);
    uint64_t chain[] = {address_of(LEAF), return_into(&p, PLAIN), return_into(&p, OTHER), return_into(&p, START), 1};
    struct wisp_frames frames = {.items = p.items, .limit = MAX_FRAMES};
    assert_int_equal(wisp_walk_chain((struct wisp_addresses){chain, 5}, &p.space, &frames), WISP_ENDING_WHOLE);
    assert_string_equal(frame_names(&frames), "leaf! plain other start");
    chain[2]++;
    frames.count = 0;
    assert_int_equal(wisp_walk_chain((struct wisp_addresses){chain, 5}, &p.space, &frames), WISP_ENDING_WALK_ENDED);
    assert_string_equal(frame_names(&frames), "leaf! plain");
}

static uint64_t random_word(uint64_t *seed, const struct process *process)
{
    switch (random_below(seed, 8)) {
    case 0:
        return random_number(seed);
    case 1:
        return GENERATED + random_below(seed, 32);
    case 2:
    case 3:
        return slot_address(random_below(seed, STACK_WORDS));
    case 4:
        return address_of(START) + random_below(seed, FUNCTION_COUNT * FUNCTION_SIZE);
    default:
        return return_into(process, random_below(seed, STUB));
    }
}

static void walk_at_random(uint64_t *seed, struct process *process)
{
    for (size_t slot = 0; slot < STACK_WORDS; slot++)
        set_slot(process, slot, random_word(seed, process));
    for (unsigned n = 0; n < WISP_MAX_REGISTERS; n++)
        set_register(process, n, n == process->elf.arch->sp ? STACK : random_word(seed, process));
    assert_in_range(process_walk(process, random_word(seed, process)), 0, WISP_ENDING_NO_IMAGE);
}

TEST(random_stacks_give_only_frames_that_follow_calls)
{
    uint64_t seed = 3;
    size_t checked = 0;
    for (size_t i = 0; i < WISP_COUNT_OF(machines); i++) {
        PROCESS(p, machines[i], EH_FRAME);
        for (int round = 0; round < 2000; round++) {
            walk_at_random(&seed, &p);
            for (const struct wisp_frame *frame = p.items; frame < p.items + p.frames.count; frame++) {
                if (frame->image && (frame->flags & WISP_FRAME_RETURN)) {
                    assert_int_equal(frame->offset % FUNCTION_SIZE, return_into(&p, START) % FUNCTION_SIZE);
                    checked++;
                }
            }
        }
    }
    assert_true(checked > 500);
}

/* Calls from `slot` outwards, by functions of two kinds, until START. `fp_slot` is where the callee saved RBP. */
static void make_callers(uint64_t *seed, struct process *process, size_t slot, size_t fp_slot)
{
    bool has_framed = process->elf.arch == &wisp_arch_x86_64;
    while (slot < STACK_WORDS - 12) {
        bool is_framed = has_framed && random_below(seed, 3) == 0;
        set_slot(process, slot, return_into(process, is_framed ? FRAMED : PLAIN + random_below(seed, 2)));
        slot += is_framed ? 3 + random_below(seed, 3) : 4;
        if (is_framed && fp_slot)
            set_slot(process, fp_slot, slot_address(slot - 1));
        else if (is_framed)
            set_register(process, RBP, slot_address(slot - 1));
        fp_slot = is_framed ? slot - 1 : fp_slot;
    }
    set_slot(process, slot, return_into(process, START));
}

static void change_a_little(uint64_t *seed, struct process *process)
{
    size_t slot = random_below(seed, STACK_WORDS);
    uint64_t word = wisp_load(process->stack + slot * sizeof(word), sizeof(word), false);
    if (word == return_into(process, PLAIN) || word == return_into(process, OTHER))
        set_slot(process, slot, return_into(process, PLAIN + random_below(seed, 2)));
    else if (random_below(seed, 4) == 0)
        set_slot(process, slot, random_word(seed, process));
    if (random_below(seed, 20) == 0)
        set_register(process, RBP, slot_address(slot));
    process->memory.copy.size =
        random_below(seed, 10) ? sizeof(process->stack) : random_below(seed, sizeof(process->stack));
}

TEST(an_echo_changes_no_walk)
{
    uint64_t seed = 5;
    size_t repeated = 0;
    for (size_t i = 0; i < WISP_COUNT_OF(machines); i++) {
        PROCESS(p, machines[i], EH_FRAME);
        WISP_SCOPED(wisp_echo_free) struct wisp_echo echo = {0};
        struct wisp_frame plain[MAX_FRAMES];
        struct wisp_frame before[MAX_FRAMES];
        size_t count_before = 0;
        for (int round = 0; round < 6000; round++) {
            if (round % 15 == 0)
                make_callers(&seed, &p, 3, 0);
            change_a_little(&seed, &p);
            p.space.echo = NULL;
            enum wisp_ending ending = process_walk(&p, address_of(PLAIN) + BODY);
            size_t count = p.frames.count;
            uint64_t sp = p.walk.registers.values[p.elf.arch->sp];
            memcpy(plain, p.items, sizeof(plain));
            memset(p.items, 0, sizeof(p.items));
            p.space.echo = &echo;
            assert_int_equal(process_walk(&p, address_of(PLAIN) + BODY), ending);
            assert_int_equal(p.frames.count, count);
            assert_int_equal(p.walk.registers.values[p.elf.arch->sp], sp);
            assert_memory_equal(p.items, plain, count * sizeof(*plain));
            if (ending != WISP_ENDING_WHOLE)
                continue;
            size_t same = p.frames.repeated;
            assert_memory_equal(plain + count - same, before + count_before - same, same * sizeof(*plain));
            repeated += same;
            memcpy(before, plain, sizeof(plain));
            count_before = count;
        }
    }
    assert_true(WISP_HOST_IS_BIG_ENDIAN ? repeated == 0 : repeated > 50000); /* it is only for the host's order */
}

TEST(walks_by_mutated_tables_end)
{
    uint64_t seed = 4;
    size_t loaded = 0;
    for (unsigned round = 0; round < 2000; round++) {
        WISP_SCOPED(wisp_buffer_free)
        struct wisp_buffer file = program_file(machines[round % 2], round / 2 % TABLE_FORM_COUNT);
        size_t from = round % 3 ? TEXT - BASE + FUNCTION_COUNT * FUNCTION_SIZE : 0;
        mutate(&seed, file.data + from, file.size - from);
        WISP_SCOPED(process_close) struct process p;
        if (!process_load(&p, bytes_of(&file)))
            continue;
        loaded++;
        for (int walks = 0; walks < 5; walks++)
            walk_at_random(&seed, &p);
    }
    assert_true(loaded > 1500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_of_table_leads_to_the_root),
        cmocka_unit_test(x86_64_follows_a_prologue_and_a_saved_frame_pointer),
        cmocka_unit_test(x86_64_passes_a_stub_before_and_after_its_push),
        cmocka_unit_test(x86_64_passes_a_signal_frame),
        cmocka_unit_test(x86_64_follows_frame_pointers_through_generated_code),
        cmocka_unit_test(arm64_takes_the_caller_of_a_leaf_or_stub_from_the_link_register),
        cmocka_unit_test(arm64_strips_signatures_above_48_and_39_bits),
        cmocka_unit_test(arm64_passes_a_signal_frame),
        cmocka_unit_test(arm64_returns_from_generated_code_to_tables),
        cmocka_unit_test(each_ending_has_its_cause),
        cmocka_unit_test(a_signal_frame_that_leads_to_itself_ends),
        cmocka_unit_test(a_chain_from_the_kernel_is_kept_up_to_its_first_junk),
        cmocka_unit_test(random_stacks_give_only_frames_that_follow_calls),
        cmocka_unit_test(an_echo_changes_no_walk),
        cmocka_unit_test(walks_by_mutated_tables_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
