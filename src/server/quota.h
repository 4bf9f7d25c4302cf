#pragma once

/* What one call may hold, and what one user may hold over all its connections. docs/varlink.md states these
 * limits. A second connection buys nothing, because everything is billed to the UID. */

#include <sys/queue.h>
#include <sys/types.h>

#include "base/macro.h"

#define CALL_BYTES_MAX ((size_t) 128 * 1024)
#define CALL_DEPTH_MAX 16
#define CALL_VALUES_MAX 4096

#define USER_CONNECTIONS_MAX 2048
#define USER_WATCHES_MAX 1024
#define USER_EVENTS_MAX 4096
#define USER_INTERVALS_MAX 16
#define USER_BYTES_MAX ((size_t) 64 * 1024 * 1024)
/* A call or reply up to this size passes whatever the user holds, so that a refusal can be delivered. */
#define USER_BYTES_EXEMPT ((size_t) 4096)
/* Past this, a user's watches skip to their newest round instead of keeping others waiting. */
#define USER_BACKFILL_MAX ((size_t) 16 * 1024 * 1024)

/* What all unprivileged users together may hold of the sampler's, which leaves room for root. */
#define PUBLIC_FEEDS_MAX 2048
#define PUBLIC_INTERVALS_MAX 48

typedef struct User {
        uid_t uid;
        unsigned references;
        size_t connections, watches, events, bytes;
        /* What its watches were sent of rounds that were already past, in one walk through them. */
        uint64_t walk;
        size_t backfill;
        LIST_ENTRY(User) entry;
} User;

typedef LIST_HEAD(UserList, User) UserList;

/* A reference to the user's account, or NULL when memory runs out. */
User *user_acquire(UserList *users, uid_t uid);
void user_unref(User *user);

static inline bool user_can_buffer(const User *user, size_t size) {
        return size <= USER_BYTES_EXEMPT || user->bytes == 0 || user->bytes + size <= USER_BYTES_MAX;
}
