/* One fixed sample of each message between the leader and the agents.  The
 * golden test of the wire format and the fuzz targets share them. */
#ifndef PCL_TEST_FUZZ_SAMPLE_MESSAGES_H
#define PCL_TEST_FUZZ_SAMPLE_MESSAGES_H

#include "job/proto/protocol.h"

/* Return the sample of KIND, for a job of one slot and two ranks.  The caller
 * holds the only reference. */
struct message *sample_message_create(enum job_kind kind);

/* Unpack MESSAGE as its kind, and return the result of packing it again, or
 * NULL if it is malformed.  The caller holds the only reference. */
struct message *sample_message_repack(const struct message *message);

/* Return a bundle of three entries, the last of which repeats the first. */
struct message *sample_bundle_create(void);

#endif
