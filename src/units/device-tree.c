#include "units/device-tree.h"

#include <limits.h>

#include "base/text.h"

#define DEPTH_MAX 8
#define CELL_SIZE 4

typedef struct Search {
        Host *host;
        bool (*wanted)(const DeviceNode *node);
        DeviceNode node;
        unsigned depth;
} Search;

/* A property as big-endian cells, taken from the front. */
typedef struct Cells {
        char bytes[2048];
        size_t size, used;
} Cells;

static int read_property(Host *host, const char *node, const char *name, char *buffer, size_t size) {
        char path[PATH_MAX];

        TEXT_SET(path, "%s/%s", node, name);
        return host->ops->read_file(host, path, buffer, size);
}

bool device_is_compatible(const DeviceNode *node, const char *name) {
        for (size_t at = 0; at < node->compatible_size; at += strlen(node->compatible + at) + 1)
                if (streq(node->compatible + at, name))
                        return true;
        return false;
}

static bool is_wanted(Search *search) {
        DeviceNode *node = &search->node;
        char status[32];

        int r = read_property(search->host, node->path, "compatible", node->compatible,
                              sizeof(node->compatible));
        node->compatible_size = (size_t) MAX(r, 0);
        return search->wanted(node) &&
               (read_property(search->host, node->path, "status", status, sizeof(status)) < 0 ||
                startswith(status, "ok"));
}

static int visit(const char *name, void *data) {
        Search *search = data;
        char *path = search->node.path, directory[sizeof(search->node.path)];
        size_t length = strlen(path);

        if (search->depth == DEPTH_MAX || length + 1 + strlen(name) >= sizeof(directory))
                return 0;

        TEXT_SET(directory, "%s/%s", path, name);
        TEXT_SET(search->node.path, "%s", directory);
        if (is_wanted(search))
                return 1;

        search->depth++;
        int r = search->host->ops->list_directory(search->host, directory, visit, search);
        search->depth--;
        if (r > 0)
                return r;

        path[length] = '\0';
        return 0;
}

int device_tree_find(Host *host, bool (*wanted)(const DeviceNode *node), DeviceNode *ret) {
        Search search = { .host = host, .wanted = wanted, .node.path = DEVICE_TREE };

        if (host->ops->list_directory(host, DEVICE_TREE, visit, &search) <= 0)
                return -ENOENT;

        *ret = search.node;
        return 0;
}

static int read_cells(Host *host, const char *node, const char *name, Cells *ret) {
        int r = read_property(host, node, name, ret->bytes, sizeof(ret->bytes));

        ret->size = (size_t) MAX(r, 0);
        ret->used = 0;
        return r;
}

static bool take_number(Cells *cells, uint64_t n_cells, uint64_t *ret) {
        uint64_t number = 0;

        if (n_cells < 1 || n_cells > 2 || cells->size - cells->used < n_cells * CELL_SIZE)
                return false;

        for (size_t i = 0; i < n_cells * CELL_SIZE; i++)
                number = number << 8 | (unsigned char) cells->bytes[cells->used++];
        *ret = number;
        return true;
}

static void go_up(char *path) {
        *strrchr(path, '/') = '\0';
}

/* As in Linux, a bus that does not say inherits from its parent, and the root defaults to one cell. */
static uint64_t cell_count(Host *host, const char *bus, const char *name) {
        char path[sizeof(((DeviceNode *) NULL)->path)];
        uint64_t count;
        Cells cells;

        for (TEXT_SET(path, "%s", bus); startswith(path, DEVICE_TREE); go_up(path))
                if (read_cells(host, path, name, &cells) >= 0 && take_number(&cells, 1, &count))
                        return count;
        return 1;
}

/* Moves `bus` to its parent, and the address into the parent's space. */
static int translate(Host *host, char *bus, uint64_t *address) {
        uint64_t child, parent, size;
        Cells ranges;

        int r = read_cells(host, bus, "ranges", &ranges);
        if (r < 0)
                return r;

        uint64_t child_cells = cell_count(host, bus, "#address-cells"),
                 size_cells = cell_count(host, bus, "#size-cells");
        go_up(bus);
        if (ranges.size == 0)
                return 0;

        uint64_t parent_cells = cell_count(host, bus, "#address-cells");
        while (take_number(&ranges, child_cells, &child) && take_number(&ranges, parent_cells, &parent) &&
               take_number(&ranges, size_cells, &size))
                if (*address >= child && *address - child < size) {
                        *address = *address - child + parent;
                        return 0;
                }
        return -ENXIO;
}

int device_address(Host *host, const DeviceNode *node, uint64_t *ret) {
        DeviceNode bus = *node;
        uint64_t address;
        Cells reg;

        go_up(bus.path);
        int r = read_cells(host, node->path, "reg", &reg);
        if (r < 0)
                return r;
        if (!take_number(&reg, cell_count(host, bus.path, "#address-cells"), &address))
                return -EINVAL;

        while (!streq(bus.path, DEVICE_TREE)) {
                r = translate(host, bus.path, &address);
                if (r < 0)
                        return r;
        }

        *ret = address;
        return 0;
}
