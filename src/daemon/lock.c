#include "daemon/lock.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* Locks of an open file are not lost when another descriptor of it closes, but they name no process. So each
 * daemon locks as many bytes as its process id says. */
static pid_t find_holder(int fd) {
        struct flock lock = { .l_type = F_WRLCK, .l_len = 1 };

        if (fcntl(fd, F_OFD_GETLK, &lock) < 0)
                return errno_code();
        return lock.l_type == F_UNLCK ? -ESRCH : (pid_t) lock.l_len;
}

static int take_lock(const char *directory, const char *name, int flags, const char *what, Error *error) {
        struct flock lock = { .l_type = F_WRLCK, .l_len = getpid() };
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%s/%s", directory, name);
        _cleanup_close_ int fd = open(path, O_RDWR | O_CLOEXEC | flags, 0600);
        if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &lock) >= 0)
                return TAKE_FD(fd);
        if (fd >= 0 && errno == EAGAIN)
                return error_set(error, -EBUSY,
                                 "Another uncored (pid %d) is already %s. Stop that one first.",
                                 find_holder(fd), what);

        int r = errno_code();
        return error_set(error, r, "Cannot lock %s: %s", path, strerror(-r));
}

/* Both locks are open only to root. Whoever can take neither cannot write a register either. The device
 * covers containers that share /dev but not /run, and the file covers machines without that device. */
static int lock_machine(const char *root, Error *error) {
        static const char counting[] = "counting this machine";
        char directory[PATH_MAX];

        snprintf(directory, sizeof(directory), "%s/run", root);
        mkdir(directory, 0755);
        snprintf(directory, sizeof(directory), "%s/run/uncored", root);
        mkdir(directory, 0755);

        if (take_lock(directory, "machine.lock", O_CREAT | O_NOFOLLOW, counting, error) == -EBUSY ||
            take_lock(root, "dev/cpu/0/msr", 0, counting, error) == -EBUSY)
                return -EBUSY;
        return 0;
}

int lock_everything(const Options *options, Error *error) {
        if (mkdir(options->runtime_directory, 0755) < 0 && errno != EEXIST) {
                int r = errno_code();

                return error_set(error, r, "Cannot make %s: %s.%s", options->runtime_directory, strerror(-r),
                                 r == -EACCES ? " Run as root, or choose another place with --runtime-dir."
                                              : "");
        }

        int r = take_lock(options->runtime_directory, "lock", O_CREAT | O_NOFOLLOW,
                          "using this runtime directory", error);
        if (r < 0)
                return r;
        return options->simulate ? 0 : lock_machine(options->root ?: "", error);
}

pid_t lock_find_daemon(const char *runtime_directory) {
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%s/lock", runtime_directory);
        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
                return errno == ENOENT ? -ESRCH : errno_code();
        return find_holder(fd);
}
