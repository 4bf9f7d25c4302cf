/* Apart from linux.c, so that only the callers of this function link libpci. */

#include "host/linux.h"

int host_open_linux(const char *root, Host **ret, Error *error) {
        int r = host_open_inspection(root, ret, error);
        if (r < 0)
                return r;

        LinuxHost *self = linux_host(*ret);
        self->ops.pci_scan = linux_pci_scan;
        self->spaces[SPACE_PCI] = &pci_space;
        self->host.hotplug_fd = uevents_open();
        return 0;
}
