/* Spends a twentieth of a second in each of several functions, whose symbols the tests rename or remove. */
#include "work.h"

#define NAMED(function, symbol)                 \
    static void function(void) __asm__(symbol); \
    FRAME static void function(void)            \
    {                                           \
        burn_seconds(0.05);                     \
    }

NAMED(cxx_method, "_ZN6engine5Mixer6renderEPfi")
NAMED(cxx_template, "_ZN6engine5clampIdEET_S1_")
NAMED(rust_legacy, "_ZN6parser5Lexer10next_token17h0123456789abcdefE")
NAMED(rust_v0, "_RNvNtCs1234_7mycrate5codec6decode")
NAMED(not_mangled, "_Zebra")
NAMED(before, "neighbour_before")
NAMED(between, "stranger")
NAMED(after, "neighbour_after")

int main(void)
{
    cxx_method();
    cxx_template();
    rust_legacy();
    rust_v0();
    not_mangled();
    before();
    between();
    after();
    return 0;
}
