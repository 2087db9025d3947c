#include "job/protocol.h"

#include <string.h>

void protocol_send(struct mesh *mesh, int to, enum job_kind kind)
{
    enum lane lane = kind == JOB_DONE ? LANE_BULK : LANE_URGENT;

    mesh_send(mesh, to, message_create(CHANNEL_JOB, (int)kind, lane));
}

void protocol_send_int(struct mesh *mesh, int to, enum job_kind kind, int value)
{
    struct message *message =
        message_create(CHANNEL_JOB, (int)kind, LANE_URGENT);

    buf_pack_int(&message->body, value);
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
