#include "batch/rendezvous.h"

void meeting_destroy(struct meeting *meeting)
{
    if (meeting)
        meeting->destroy(meeting);
}

int meeting_put(struct meeting *meeting, enum meeting_note note,
                const struct buf *text, struct error *error)
{
    return meeting->put(meeting, note, text, error);
}

int meeting_get(struct meeting *meeting, enum meeting_note note,
                struct buf *text, struct error *error)
{
    return meeting->get(meeting, note, text, error);
}

void meeting_clear(struct meeting *meeting)
{
    meeting->clear(meeting);
}

const char *meeting_note_name(enum meeting_note note)
{
    return note == MEETING_RECORD ? "record" : "complaint";
}
