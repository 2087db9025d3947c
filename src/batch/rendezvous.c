#include "batch/rendezvous.h"

#include <stdlib.h>

void rendezvous_destroy(struct rendezvous *rendezvous)
{
    if (rendezvous) {
        free(rendezvous->identity);
        rendezvous->destroy(rendezvous);
    }
}

int rendezvous_put(struct rendezvous *rendezvous, const char *name,
                   const struct buf *text, struct error *error)
{
    return rendezvous->put(rendezvous, name, text, error);
}

int rendezvous_get(struct rendezvous *rendezvous, const char *name,
                   struct buf *text, struct error *error)
{
    return rendezvous->get(rendezvous, name, text, error);
}

void rendezvous_list(struct rendezvous *rendezvous, struct strv *names)
{
    if (rendezvous->list)
        rendezvous->list(rendezvous, names);
}

void rendezvous_remove(struct rendezvous *rendezvous, const char *name)
{
    if (rendezvous->remove)
        rendezvous->remove(rendezvous, name);
}

void rendezvous_withdraw(struct rendezvous *rendezvous, const char *name)
{
    struct error ignored;

    if (!rendezvous->is_input ||
        rendezvous_put(rendezvous, name, &(struct buf){0}, &ignored) < 0)
        rendezvous_remove(rendezvous, name);
}

void rendezvous_remove_if_withdrawn(struct rendezvous *rendezvous,
                                    const char *name)
{
    struct buf text = {0};
    struct error ignored;

    if (rendezvous->is_input &&
        rendezvous_get(rendezvous, name, &text, &ignored) == 0 &&
        text.length == 0)
        rendezvous_remove(rendezvous, name);
    buf_release(&text);
}

void rendezvous_clear(struct rendezvous *rendezvous)
{
    if (rendezvous->clear)
        rendezvous->clear(rendezvous);
}

int rendezvous_watch(struct rendezvous *rendezvous, struct error *error)
{
    return rendezvous->watch ? rendezvous->watch(rendezvous, error) : 0;
}

bool rendezvous_hides_failure(const struct rendezvous *rendezvous)
{
    return rendezvous && rendezvous->hides_failure;
}

void rendezvous_disconnect(struct rendezvous *rendezvous)
{
    if (rendezvous->disconnect)
        rendezvous->disconnect(rendezvous);
}
