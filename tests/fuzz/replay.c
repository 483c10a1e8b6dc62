/* replay TARGET FILE...: gives each file to a fuzz target, and names it on standard error first. */
#include <fcntl.h>

#include "targets.h"

int main(int count, char **arguments)
{
    fuzz_target *target = start_target(arguments[count > 1]);
    for (int i = 2; i < count; i++) {
        fprintf(stderr, "replaying %s\n", arguments[i]);
        struct wisp_buffer contents = take_contents(open(arguments[i], O_RDONLY | O_CLOEXEC));
        /* With no room to spare, so that a sanitizer sees a read past the end. */
        uint8_t *exact = MUST(malloc(WISP_MAX(contents.size, 1)));
        if (contents.size > 0)
            memcpy(exact, contents.data, contents.size);
        target((struct wisp_bytes){exact, contents.size});
        free(exact);
        wisp_buffer_free(&contents);
    }
    return EXIT_SUCCESS;
}
