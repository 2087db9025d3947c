/* What the two files behind protocol.h share.  protocol_world.c has the
 * messages that describe a world or carry its streams, and protocol.c the
 * others. */
#ifndef PCL_JOB_PROTO_PROTOCOL_PRIVATE_H
#define PCL_JOB_PROTO_PROTOCOL_PRIVATE_H

#include "job/proto/protocol.h"

struct message *protocol_message_create(enum job_kind kind);

/* Return 0 if READER has read a whole, valid message, and otherwise -1. */
int reader_result(const struct reader *reader);

/* TEXT may be NULL, and the caller frees what is unpacked. */
void optional_pack(const char *text, struct buf *out);
char *optional_unpack(struct reader *reader);

#endif
