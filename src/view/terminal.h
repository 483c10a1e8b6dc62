/*
 * A full screen on any terminal that understands a VT100's codes, a slow serial console of unknown size included.
 *
 * It uses standard input and output, and is for one thread. A small process of its own gives the terminal back as it
 * was, even if wisprof is killed.
 */
#pragma once

#include <sys/types.h>
#include <termios.h>

#include "base/util.h"

#define WISP_CONTROL(letter) ((letter)&0x1f)
#define WISP_REVERSE_VIDEO "\033[7m"

enum wisp_key {
    WISP_KEY_ESCAPE = 0x1b,
    WISP_KEY_DELETE = 0x7f,
    WISP_KEY_NONE = 0x100, /* the others below this are bytes */
    WISP_KEY_UP,
    WISP_KEY_DOWN,
    WISP_KEY_RIGHT,
    WISP_KEY_LEFT,
    WISP_KEY_PAGE_UP,
    WISP_KEY_PAGE_DOWN,
    WISP_KEY_RESIZED,
    WISP_KEY_HUNG_UP
};

enum {
    WISP_MOST_SCREEN_LINES = 200,
    WISP_LONGEST_KEY = 16
};

struct wisp_terminal {
    size_t columns, lines;
    bool is_taken;
    struct termios before;
    int keeper_fd;
    pid_t keeper;
    uint32_t shown[WISP_MOST_SCREEN_LINES]; /* a hash of each line */
    char sequence[WISP_LONGEST_KEY];        /* a key's bytes so far */
    size_t sequence_length;
};

/* Call it before any thread is started. False if there is no terminal that can show a screen. */
bool wisp_terminal_open(struct wisp_terminal *terminal);
void wisp_terminal_close(struct wisp_terminal *terminal);

/* Takes it over with an empty screen, unless wisprof is in the background. It may be taken already. */
void wisp_terminal_take(struct wisp_terminal *terminal);
void wisp_terminal_give_back(struct wisp_terminal *terminal);

/* Sends the lines that differ from those on the screen. Each ends in a newline. */
void wisp_terminal_show(struct wisp_terminal *terminal, const char *text);
/* Waits for a key, or for a change of size. Returns a byte or an enum wisp_key. */
int wisp_terminal_key(struct wisp_terminal *terminal, int milliseconds);
