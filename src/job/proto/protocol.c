#include "job/proto/protocol.h"

#include <string.h>

/* Two kinds use the bulk lane to stay in order: CLEANED_UP must follow the
 * slot's output, and WORLD_END the result of the world's last fence. */
static struct message *message_of(enum job_kind kind)
{
    return message_create(CHANNEL_JOB, (int)kind,
                          kind == JOB_CLEANED_UP || kind == JOB_WORLD_END
                              ? LANE_BULK
                              : LANE_URGENT);
}

void protocol_send(struct mesh *mesh, int to, enum job_kind kind)
{
    mesh_send(mesh, to, message_of(kind));
}

void protocol_send_int(struct mesh *mesh, int to, enum job_kind kind, int value)
{
    struct message *message = message_of(kind);

    buf_pack_int(&message->body, value);
    mesh_send(mesh, to, message);
}

void protocol_send_pair(struct mesh *mesh, int to, enum job_kind kind,
                        int first, int second)
{
    struct message *message = message_of(kind);

    buf_pack_int(&message->body, first);
    buf_pack_int(&message->body, second);
    mesh_send(mesh, to, message);
}

void protocol_send_fault(struct mesh *mesh, const struct fault *fault)
{
    struct message *message =
        message_create(CHANNEL_JOB, JOB_FAULT, LANE_URGENT);

    fault_pack(fault, &message->body);
    mesh_send(mesh, 0, message);
}

void protocol_send_notice(struct mesh *mesh, enum notice_topic topic,
                          const char *format, ...)
{
    struct message *message =
        message_create(CHANNEL_JOB, JOB_NOTICE, LANE_URGENT);
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    text[strnlen(text, ERROR_TEXT_MAX)] = '\0';
    buf_pack_int(&message->body, (int)topic);
    buf_pack_string(&message->body, text);
    mesh_send(mesh, 0, message);
    free(text);
}
