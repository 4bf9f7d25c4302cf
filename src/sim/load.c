#include "sim/load.h"

#include <sys/mman.h>

#include "sim/state.h"

int sim_add_load(const char *state_path, int package, uint64_t read_bytes, uint64_t write_bytes) {
        MachineState header;
        _cleanup_close_ int fd = sim_open_state_file(state_path, &header, NULL);

        if (fd < 0)
                return fd;
        if (package < 0 || package >= NODES_MAX)
                return -ENODEV;

        MachineState *state = mmap(NULL, sizeof(*state), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (state == MAP_FAILED)
                return errno_code();

        state->load_bytes[package][READS] += read_bytes;
        state->load_bytes[package][WRITES] += write_bytes;
        munmap(state, sizeof(*state));
        return 0;
}
