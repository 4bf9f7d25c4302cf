#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "sim/state.h"

int sim_open_state_file(const char *path, MachineState *ret_header, Error *error) {
        _cleanup_close_ int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
        const size_t size = offsetof(MachineState, origin_ns);
        struct stat status;

        if (fd < 0 || fstat(fd, &status) < 0)
                return error_set(error, errno_code(), "cannot open %s: %m", path);
        if (pread(fd, ret_header, size, 0) != (ssize_t) size ||
            memcmp(ret_header->magic, STATE_MAGIC, sizeof(ret_header->magic)) != 0 ||
            ret_header->version != STATE_VERSION || ret_header->size != (uint64_t) status.st_size)
                return error_set(error, -EBADMSG, "%s is not a simulator's state of version %d", path,
                                 STATE_VERSION);

        ret_header->identity[sizeof(ret_header->identity) - 1] = '\0';
        ret_header->description[sizeof(ret_header->description) - 1] = '\0';
        return TAKE_FD(fd);
}
