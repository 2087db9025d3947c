/* The text form of a launcher's addresses, and of the rendezvous record, which
 * slot 0 publishes so that the job's other launchers can connect to it:
 *
 *     pmix_condor_launch rendezvous
 *     command HEX                   (added by rendezvous_client.c)
 *     secret HEX
 *     contact NETWORK PORT ADDRESS...
 *     end
 *
 * Every MESH_VERSION must read and write this format, and skip unknown lines,
 * so that launchers of different releases get far enough to report the
 * mismatch. */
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

/* How to reach one launcher.  The structure owns its strings. */
struct contact {
    char *network; /* see network_namespace_id() */
    int port;
    struct strv addresses;
};

struct contact_record {
    char secret[CONTACT_RECORD_SECRET_DIGITS + 1];
    struct contact contact;
};

/* Return CONTACT as "NETWORK PORT ADDRESS...".  The caller frees the result. */
char *contact_format(const struct contact *contact);

/* Parse TEXT into CONTACT, which must be zeroed.  Return -1 if TEXT is
 * incomplete, too long or malformed.  The caller releases CONTACT either
 * way. */
int contact_parse(struct contact *contact, const char *text);
void contact_release(struct contact *contact);

/* Append a record to OUT.  CONTACT is text from contact_format(). */
void contact_record_format(const char *secret, const char *contact,
                           struct buf *out);

/* Parse TEXT into RECORD, which must be zeroed.  Return -1 if TEXT is
 * incomplete, too long or malformed.  The caller releases RECORD either way. */
int contact_record_parse(struct contact_record *record, const struct buf *text);

/* Release RECORD's contact, and wipe its secret. */
void contact_record_release(struct contact_record *record);

/* Append to OUT the line "TAG SLOT CONTACT" of a list of proxies, which are
 * slots that admit others.  TAG identifies the record that the list is for. */
void contact_proxy_format(const char *tag, int slot, const char *contact,
                          struct buf *out);

/* Return whether LIST is whole, and for the record with TAG. */
bool contact_proxies_are_current(const struct buf *list, const char *tag);

/* Return whether LIST, which contact_proxy_format() has made, names SLOT. */
bool contact_proxy_is_listed(const char *list, int slot);

/* Choose SLOT's proxy from LIST, and parse its address into CONTACT, which must
 * be zeroed.  Return the proxy's slot, or 0 if the line is incomplete or lacks
 * TAG.  The caller releases CONTACT either way. */
int contact_proxy_choose(const struct buf *list, const char *tag, int slot,
                         struct contact *contact);

#endif
