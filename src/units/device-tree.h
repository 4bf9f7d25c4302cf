#pragma once

#include "host/host.h"

#define DEVICE_TREE "/proc/device-tree"

typedef struct DeviceNode {
        char path[512];
        char compatible[256]; /* strings, each with its NUL */
        size_t compatible_size;
} DeviceNode;

/* Finds the first enabled node that `wanted` accepts. -ENOENT if there is none. */
int device_tree_find(Host *host, bool (*wanted)(const DeviceNode *node), DeviceNode *ret);
bool device_is_compatible(const DeviceNode *node, const char *name);
/* The physical address of the node's first registers. */
int device_address(Host *host, const DeviceNode *node, uint64_t *ret);
