/* Questions to a slot about its ranks' processes, and that slot's answers.
 * Private to src/serve. */
#ifndef PCL_SERVE_CONTROL_H
#define PCL_SERVE_CONTROL_H

#include "serve/collective.h"

/* One of a list's rows.  It borrows its program. */
struct control_row {
    int rank;
    struct task task;
    enum client_state state;
};

/* Ask SLOT for a row for each of WORLD's ranks there. */
void control_list(const struct hub *hub, const struct world *world, int slot,
                  fetch_f callback, void *arg);

/* Take the next from such an ANSWER.  Returns whether there was one. */
bool control_row_unpack(struct control_row *row, const struct world *world,
                        struct reader *answer);

struct control_order {
    int signo;
    bool dismisses; /* to die of it is no failure */
};

/* Have those of PART's ranks signalled that run in SLOT.  Returns whether there
 * are any; if not, there is no callback. */
bool control_signal(const struct hub *hub, const struct cohort_part *part,
                    int slot, struct control_order order, fetch_f callback,
                    void *arg);

/* The other ends, for fetches_serve() with the hub. */
int control_list_cb(struct fetch_ticket ticket, struct reader *question,
                    void *hub);
int control_signal_cb(struct fetch_ticket ticket, struct reader *question,
                      void *hub);

#endif
