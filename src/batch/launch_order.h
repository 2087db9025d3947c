/* Decides which launcher of a slot may use the rendezvous, when a script has
 * started several at once.  Every slot must choose the same launch, or ranks of
 * different launches would form one world.  The launcher whose key is the best
 * match for slot 0's goes first, and otherwise the one that the script started
 * first.  The slots of one launch may differ, so a launcher that is no exact
 * match also gets its turn, but only after it has waited for a better one.
 *
 * Launchers find each other in /proc, and publish their state as the name of a
 * thread, so nothing is left behind however they end.  The functions block, and
 * must all be called from one thread that is not the main one.  The state is
 * visible only as long as that thread lasts. */
#ifndef PCL_BATCH_LAUNCH_ORDER_H
#define PCL_BATCH_LAUNCH_ORDER_H

#include "batch/launch_key.h"

struct launch_order;

enum launch_turn {
    TURN_WAIT,
    TURN_TAKEN,
    /* Another launcher has joined the launch to which this one belongs. */
    TURN_LOST,
};

/* QUEUE is a digest of the rendezvous and the slot's index, or DIGEST_UNKNOWN
 * if no other launcher can have the same.  COMMAND and SCRATCH are as for
 * launch_key_read_context().  The wait for a better match takes at most half of
 * JOIN_TIMEOUT. */
struct launch_order *launch_order_create(int queue, int command,
                                         const char *scratch,
                                         double join_timeout);
void launch_order_destroy(struct launch_order *order);

/* Return this launcher's key. */
struct launch_key launch_order_key(const struct launch_order *order);

/* Ask for the turn to join a launch whose slot 0 has the key WANTED.  Slot 0
 * itself passes a zeroed key.  Once the turn is taken, the slot's other
 * launchers wait until this one leaves the queue. */
enum launch_turn launch_order_take_turn(struct launch_order *order,
                                        struct launch_key wanted);

/* Give up the turn, if this launcher has it, but stay in the queue. */
void launch_order_give_way(struct launch_order *order);

/* Leave the queue for good. */
void launch_order_leave(struct launch_order *order);

#endif
