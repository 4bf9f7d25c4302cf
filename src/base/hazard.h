#pragma once

/* Lets one thread replace an object that others read, without either waiting. A reader names the object
 * that it uses in its own `hazard`; the writer frees a replaced object only when no hazard names it. */

#include <stdatomic.h>

typedef _Atomic(void *) SharedPointer;

static inline void *hazard_acquire(SharedPointer *published, SharedPointer *hazard) {
        void *object;

        while ((object = *published) != *hazard)
                *hazard = object;
        return object;
}
