#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"
#include "host/linux.h"

#define WINDOW_SIZE 4096U

typedef struct UioSearch {
        Host *host;
        bool any_page;
        uint64_t page;
        int fd;
} UioSearch;

static size_t page_size(void) {
        return (size_t) getpagesize();
}

static uint64_t page_of(uint64_t address) {
        return address - address % page_size();
}

static int open_matching_uio(const char *name, void *data) {
        UioSearch *search = data;
        int64_t address;

        if (host_read_number(search->host, &address, "/sys/class/uio/%s/maps/map0/addr", name) < 0 ||
            (!search->any_page && page_of((uint64_t) address) != search->page))
                return 0;

        search->fd = linux_open(search->host, O_RDWR | O_SYNC, "/dev/%s", name);
        return search->fd >= 0;
}

/* UIO comes first: it exposes one device, where /dev/mem exposes them all. */
static int open_memory(UioSearch *search, uint64_t *ret_offset) {
        bool found = linux_list_directory(search->host, "/sys/class/uio", open_matching_uio, search) > 0;

        *ret_offset = found ? 0 : search->page;
        return found ? search->fd : linux_open(search->host, O_RDWR | O_SYNC, "/dev/mem");
}

static int mmio_check(Host *host, Notice *ret_notice) {
        uint64_t offset;

        _cleanup_close_ int fd = open_memory(&(UioSearch){ .host = host, .any_page = true }, &offset);
        if (fd >= 0)
                return 0;
        return notice_set(
                ret_notice, fd,
                "Run uncored as root with CAP_SYS_RAWIO and access to /dev/mem, or run: modprobe uio_pdrv_genirq of_id=COMPATIBLE",
                "There is no UIO device to use, and /dev/mem cannot be opened: %s", strerror(-fd));
}

static int mmio_open(Host *host, Port *port) {
        UioSearch search = { .host = host, .page = page_of(port->where.address) };
        uint64_t offset, within = port->where.address - search.page;
        struct stat status;

        if (within % WINDOW_SIZE != 0)
                return -EINVAL;

        _cleanup_close_ int fd = open_memory(&search, &offset);
        if (fd < 0)
                return fd;

        /* Past the end of a plain file, an access would be a SIGBUS. */
        if (fstat(fd, &status) < 0)
                return errno_code();
        if (S_ISREG(status.st_mode) && (uint64_t) status.st_size <= offset + within)
                return -ENXIO;

        port->data = mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t) offset);
        return port->data == MAP_FAILED ? errno_code() : 0;
}

static void mmio_close(Port *port) {
        munmap(port->data, page_size());
}

static volatile uint32_t *find_register(const Port *port, uint32_t reg) {
        if (reg % sizeof(uint32_t) != 0 || reg >= WINDOW_SIZE)
                return NULL;
        return (volatile uint32_t *) port->data +
               (port->where.address % page_size() + reg) / sizeof(uint32_t);
}

static int mmio_read(Port *port, uint32_t reg, uint64_t *ret) {
        volatile uint32_t *word = find_register(port, reg);
        if (!word)
                return -EFAULT;

        uint32_t value = *word;
        *ret = le32toh(value);
        return 0;
}

static int mmio_write(Port *port, uint32_t reg, uint64_t value) {
        volatile uint32_t *word = find_register(port, reg);
        if (!word || reg < port->where.first_writable || reg > port->where.last_writable)
                return -EFAULT;

        *word = htole32((uint32_t) value);
        return 0;
}

const SpaceOps mmio_space = { "/dev/mem", mmio_check, mmio_open, mmio_close, mmio_read, mmio_write };
