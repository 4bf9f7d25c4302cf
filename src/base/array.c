#include <string.h>

#include "base/macro.h"

bool array_reserve(void *array_pointer, size_t *capacity, size_t needed, size_t element_size) {
        void **array = array_pointer;

        if (needed <= *capacity)
                return true;

        size_t grown = MAX(needed, *capacity * 2);
        char *moved = reallocarray(*array, grown, element_size);
        if (!moved)
                return false;

        memset(moved + *capacity * element_size, 0, (grown - *capacity) * element_size);
        *array = moved;
        *capacity = grown;
        return true;
}
