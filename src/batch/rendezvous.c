#include "batch/rendezvous.h"

void rendezvous_destroy(struct rendezvous *rendezvous)
{
    if (rendezvous)
        rendezvous->destroy(rendezvous);
}

int rendezvous_put(struct rendezvous *rendezvous, enum rendezvous_note note,
                   const struct buf *text, struct error *error)
{
    return rendezvous->put(rendezvous, note, text, error);
}

int rendezvous_get(struct rendezvous *rendezvous, enum rendezvous_note note,
                   struct buf *text, struct error *error)
{
    return rendezvous->get(rendezvous, note, text, error);
}

void rendezvous_clear(struct rendezvous *rendezvous)
{
    rendezvous->clear(rendezvous);
}

const char *rendezvous_note_name(enum rendezvous_note note)
{
    return note == RENDEZVOUS_RECORD ? "record" : "complaint";
}
