/* Does an address really lead to another slot's host?
 *
 * A beacon answers every caller with its token, which is random and no secret,
 * and hangs up.  A sounding calls it at several addresses at once. */
#ifndef PCL_MESH_NET_PROBE_H
#define PCL_MESH_NET_PROBE_H

#include "base/strv.h"

enum { BEACON_TOKEN_SIZE = 17, SOUNDING_ADDRESSES_MAX = 16 };

struct event_base;
struct beacon;
struct sounding;

/* A plain value. */
struct beacon_sign {
    int port; /* 0 if there is no beacon */
    char token[BEACON_TOKEN_SIZE];
};

/* On a port from LOW to HIGH, or any if they are 0.  NULL if there is none. */
struct beacon *beacon_create(struct event_base *loop, int low, int high);
void beacon_destroy(struct beacon *beacon);

/* BEACON may be NULL. */
struct beacon_sign beacon_sign_of(const struct beacon *beacon);

void beacon_sign_pack(const struct beacon_sign *sign, struct buf *out);
struct beacon_sign beacon_sign_unpack(struct reader *reader);

/* Called once, from the loop.  REACHED has a bit for each address that led to
 * the beacon.  It must not destroy the sounding. */
typedef void (*sounding_f)(unsigned reached, void *arg);

struct sounding *sounding_create(struct event_base *loop,
                                 const struct beacon_sign *sign,
                                 const struct strv *addresses,
                                 sounding_f callback, void *arg);
void sounding_destroy(struct sounding *sounding);

#endif
