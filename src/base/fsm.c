#include "base/fsm.h"

#include <string.h>

static const struct fsm_rule *fsm_find_rule(const struct fsm *fsm, int event)
{
    for (size_t i = 0; i < fsm->table->rule_count; i++) {
        const struct fsm_rule *rule = &fsm->table->rules[i];

        if (rule->event == event && rule->states & FSM_IN(fsm->state))
            return rule;
    }
    return NULL;
}

void fsm_post(struct fsm *fsm, int event, const void *data)
{
    const struct fsm_rule *rule = NULL;

    while ((rule = fsm_find_rule(fsm, event))) {
        fsm_handler_f handler = rule->handler;

        if (!handler) {
            fsm->table->changed(fsm->owner, fsm->state, rule->next, event);
            fsm->state = rule->next;
            handler = fsm->table->states[rule->next].enter;
        }
        event = handler ? handler(fsm->owner, data) : FSM_NO_EVENT;
    }
}

void fsm_queue_push(struct fsm_queue *queue, const void *item, size_t size)
{
    buf_append(&queue->items, item, size);
}

bool fsm_queue_pop(struct fsm_queue *queue, void *item, size_t size)
{
    if (queue->items.length == 0)
        return false;
    memcpy(item, queue->items.data + queue->taken, size);
    queue->taken += size;
    if (queue->taken == queue->items.length) {
        buf_release(&queue->items);
        queue->taken = 0;
    }
    return true;
}
