/* Decides which launcher of a slot may use the rendezvous, when a script has
 * started several at once.  Every slot must choose the same launch, or ranks of
 * different launches would form one world.  A launcher whose command is the one
 * that slot 0 runs goes first, and otherwise the one that the script started
 * first.
 *
 * Launchers find each other in /proc, and publish their state as the name of a
 * thread, so nothing is left behind however they end.  The functions block, and
 * must all be called from one thread that is not the main one. */
#ifndef PCL_BATCH_LAUNCH_ORDER_H
#define PCL_BATCH_LAUNCH_ORDER_H

#include <stdbool.h>

/* A digest is a hash of some text, from 1 to DIGEST_MAX. */
enum { DIGEST_UNKNOWN = 0, DIGEST_MAX = 0xfffffff };

/* Return the digest of TEXT after the text whose digest is PREVIOUS. */
int digest_extend(int previous, const char *text);

struct launch_order;

/* QUEUE is a digest of the rendezvous and the slot's index, or DIGEST_UNKNOWN
 * if no other launcher can have the same.  COMMAND is a digest of this
 * launcher's programs and their arguments. */
struct launch_order *launch_order_create(int queue, int command);
void launch_order_destroy(struct launch_order *order);

/* Return whether it is this launcher's turn to join a launch whose slot 0 runs
 * WANTED, which may be DIGEST_UNKNOWN.  If so, the slot's other launchers wait
 * until this one leaves the queue. */
bool launch_order_take_turn(struct launch_order *order, int wanted);

/* Give up the turn, if this launcher has it, but stay in the queue. */
void launch_order_give_way(struct launch_order *order);

/* Leave the queue for good. */
void launch_order_leave(struct launch_order *order);

#endif
