/* The rendezvous record, which slot 0 leaves at the meeting place:
 *
 *     pmix_condor_launch rendezvous
 *     secret HEX
 *     contact NETWORK PORT ADDRESS...
 *     end
 *
 * Every mesh version must read and write this, and skip other lines, so that
 * unlike launchers get far enough to tell the user. */
#ifndef PCL_MESH_CONTACT_H
#define PCL_MESH_CONTACT_H

#include "base/buf.h"
#include "base/strv.h"

enum {
    CONTACT_RECORD_SIZE_MAX = 4096,
    CONTACT_RECORD_SECRET_DIGITS = 64,
    CONTACT_SIZE_MAX = 2048,
    CONTACT_ADDRESSES_MAX = 32,
};

/* How to reach one launcher.  It owns its members. */
struct contact {
    char *network; /* see network_namespace_id() */
    int port;
    struct strv addresses;
};

struct contact_record {
    char secret[CONTACT_RECORD_SECRET_DIGITS + 1];
    struct contact contact;
};

/* The words after "contact".  The caller frees them. */
char *contact_format(const struct contact *contact);

/* The parsers fill in a zeroed structure, to be released even when they
 * return -1 for text that is incomplete, too long or wrong. */
int contact_parse(struct contact *contact, const char *text);
void contact_release(struct contact *contact);

void contact_record_format(const char *secret, const char *contact,
                           struct buf *out);
int contact_record_parse(struct contact_record *record, const struct buf *text);

/* Also wipes the secret. */
void contact_record_release(struct contact_record *record);

#endif
