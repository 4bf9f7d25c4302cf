#include "server/quota.h"

#include <assert.h>

User *user_acquire(UserList *users, uid_t uid) {
        User *user;

        LIST_FOREACH(user, users, entry)
                if (user->uid == uid) {
                        user->references++;
                        return user;
                }

        user = malloc(sizeof(User));
        if (!user)
                return NULL;
        *user = (User){ .uid = uid, .references = 1 };
        LIST_INSERT_HEAD(users, user, entry);
        return user;
}

void user_unref(User *user) {
        if (!user || --user->references > 0)
                return;

        assert(user->connections == 0 && user->watches == 0 && user->events == 0 && user->bytes == 0);
        LIST_REMOVE(user, entry);
        free(user);
}
