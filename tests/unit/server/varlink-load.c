/* varlink-load SOCKET CLIENTS REQUESTS CALL...
 *
 * Keeps CLIENTS connections busy, each with one of the CALLs at a time, until REQUESTS have been answered.
 * Each client reconnects now and then. Any error reply or hang-up is a failure. */

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/text.h"

#define CALLS_PER_CONNECTION 50

typedef struct Client {
        int fd;
        unsigned n_calls;
        bool within_reply;
} Client;

typedef struct Load {
        struct sockaddr_un address;
        int epoll_fd;
        char **calls;
        uint64_t n_calls, n_requests, n_sent, n_answered, bytes;
} Load;

static void reconnect(const Load *load, Client *client) {
        closep(&client->fd);
        client->fd = socket(AF_UNIX, SOCK_STREAM, 0);

        struct epoll_event event = { .events = EPOLLIN, .data.ptr = client };
        if (client->fd < 0 ||
            connect(client->fd, (const void *) &load->address, sizeof(load->address)) < 0 ||
            epoll_ctl(load->epoll_fd, EPOLL_CTL_ADD, client->fd, &event) < 0)
                err(EXIT_FAILURE, "cannot connect");
}

static void call(Load *load, Client *client) {
        if (load->n_sent == load->n_requests)
                return;
        if (client->n_calls++ % CALLS_PER_CONNECTION == 0)
                reconnect(load, client);

        const char *text = load->calls[load->n_sent++ % load->n_calls];
        if (send(client->fd, text, strlen(text) + 1, MSG_NOSIGNAL) < 0)
                err(EXIT_FAILURE, "cannot send");
}

static void receive(Load *load, Client *client) {
        static char bytes[256 * 1024];
        ssize_t size = read(client->fd, bytes, sizeof(bytes) - 1);

        if (size <= 0)
                errx(EXIT_FAILURE, "the server hung up");
        bytes[size] = 0;
        if (!client->within_reply && !startswith(bytes, "{\"parameters\":"))
                errx(EXIT_FAILURE, "%.300s", bytes);

        load->bytes += (uint64_t) size;
        client->within_reply = bytes[size - 1] != 0;
        if (!client->within_reply) {
                load->n_answered++;
                call(load, client);
        }
}

int main(int argc, char **argv) {
        Load load = { .address.sun_family = AF_UNIX, .epoll_fd = epoll_create1(0) };
        struct rlimit limit;
        uint64_t n_clients;

        if (argc < 5 || parse_u64(argv[2], &n_clients) < 0 || parse_u64(argv[3], &load.n_requests) < 0 ||
            n_clients == 0)
                errx(2, "usage: varlink-load SOCKET CLIENTS REQUESTS CALL...");
        TEXT_SET(load.address.sun_path, "%s", argv[1]);
        load.calls = argv + 4;
        load.n_calls = (uint64_t) argc - 4;

        if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
                setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });

        _cleanup_free_ Client *clients = calloc((size_t) n_clients, sizeof(Client));
        if (!clients)
                err(EXIT_FAILURE, NULL);

        uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
        for (size_t i = 0; i < n_clients; i++) {
                clients[i].fd = -1;
                call(&load, &clients[i]);
        }
        while (load.n_answered < load.n_requests) {
                struct epoll_event ready[64];
                int n = epoll_wait(load.epoll_fd, ready, ELEMENTSOF(ready), 30000);

                if (n == 0)
                        errx(EXIT_FAILURE, "no reply for 30 s");
                for (int i = 0; i < n; i++)
                        receive(&load, ready[i].data.ptr);
        }

        printf("{\"answered\":%" PRIu64 ",\"bytes\":%" PRIu64 ",\"usec\":%" PRIu64 "}\n", load.n_answered,
               load.bytes, (clock_ns(CLOCK_MONOTONIC) - start_ns) / NSEC_PER_USEC);
        return EXIT_SUCCESS;
}
