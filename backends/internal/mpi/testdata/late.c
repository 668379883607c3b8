// Preloaded, this makes a rank late to read its sockets, as on a loaded machine.
#include <stddef.h>
#include <sys/epoll.h>
#include <unistd.h>

int epoll_wait(int set, struct epoll_event *events, int room, int timeout) {
    usleep(20000);
    return epoll_pwait(set, events, room, timeout, NULL);
}
