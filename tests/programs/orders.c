/*
 * orders SOCKET LETTERS: sends each letter to oprofiled as an order, prints "answered" or "refused" for each, and then
 * the seconds that it all took.
 */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[1]);
    double start = now();
    for (const char *order = argv[2]; *order; order++) {
        char answer = 0;
        int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0 || write(fd, order, 1) != 1)
            return 1;
        puts(read(fd, &answer, 1) == 1 ? "answered" : "refused");
        close(fd);
    }
    printf("%f\n", now() - start);
    return 0;
}
