#include <linux/filter.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include "host/linux.h"

#define KERNEL_GROUP 1

#define WORD(a, b, c, d) ((uint32_t) (a) << 24 | (uint32_t) (b) << 16 | (uint32_t) (c) << 8 | (uint32_t) (d))
/* Accepts a message that starts with `first` and has `second` after the prefix. */
#define ACCEPT(first, prefix, second)                                                            \
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 0, 3), \
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, sizeof(prefix) - 1),                          \
                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, second, 0, 1), BPF_STMT(BPF_RET | BPF_K, UINT32_MAX)

int uevents_filter(int fd) {
        struct sock_filter steps[] = {
                ACCEPT(WORD('o', 'n', 'l', 'i'), "online@/devices/system", WORD('/', 'c', 'p', 'u')),
                ACCEPT(WORD('o', 'f', 'f', 'l'), "offline@/devices/system", WORD('/', 'c', 'p', 'u')),
                /* The module was loaded, or the machine woke from suspend. */
                ACCEPT(WORD('a', 'd', 'd', '@'), "add@/devices/virtual", WORD('/', 'm', 's', 'r')),
                BPF_STMT(BPF_RET | BPF_K, 0),
        };
        struct sock_fprog program = { .len = ELEMENTSOF(steps), .filter = steps };

        return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) < 0 ? errno_code()
                                                                                           : 0;
}

int uevents_open(void) {
        struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_GROUP };

        _cleanup_close_ int fd =
                socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);
        if (fd < 0 || uevents_filter(fd) < 0 || bind(fd, (struct sockaddr *) &address, sizeof(address)) < 0)
                return -1;
        return TAKE_FD(fd);
}
