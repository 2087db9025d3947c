#include "stack/collector.h"

#include <event2/event.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timer.h"
#include "stack/rank_process.h"
#include "stack/unwinder.h"

/* The time for the ranks to stop, and the times from the start by which source
 * lines and then mere functions must have been found. */
static const double stop_seconds = 1.5;
static const double lines_seconds = COLLECTOR_SECONDS - 1.5;
static const double functions_seconds = COLLECTOR_SECONDS - 0.25;

struct collector {
    int fd;
    struct event *readable;
    struct buf input;
    collector_f done;
    void *arg;
};

/* The thread owns this, and shares only a pipe with the collector. */
struct collection {
    int fd;
    struct collector_target *targets;
    size_t count;
    struct process_sample *samples; /* by target */
    struct buf *texts;              /* by target */
    size_t unwound_count;
};

static void collection_find_processes(struct collection *collection)
{
    size_t kept = 0;

    for (size_t i = 0; i < collection->count; i++) {
        pid_t pid = rank_process_find(collection->targets[i].pid);

        if (collection->targets[i].is_script && rank_process_is_launcher(pid))
            continue;
        collection->targets[kept] = collection->targets[i];
        collection->samples[kept].pid = pid;
        rank_process_print_title(pid, &collection->texts[kept++]);
    }
    collection->count = kept;
}

/* Unwind the remaining samples.  Return NULL, or why some still remain. */
static const char *collection_unwind(struct collection *collection,
                                     bool reads_dwarf, double deadline)
{
    struct unwinder *unwinder = unwinder_create(reads_dwarf, deadline);
    const char *failure = NULL;

    while (!failure && collection->unwound_count < collection->count) {
        size_t index = collection->unwound_count;
        const struct process_sample *sample = &collection->samples[index];
        struct buf *text = &collection->texts[index];
        struct buf stacks = {0};

        failure = unwinder_print(unwinder, sample, &stacks);
        if (failure)
            break;
        if (stacks.length == 0 || sample->threads[0].extent == SAMPLE_NOTHING)
            rank_process_print_no_stack(
                sample, "the program's files cannot be read", text);
        buf_move(&stacks, stacks.length, text);
        buf_release(&stacks);
        collection->unwound_count++;
    }
    unwinder_destroy(unwinder);
    return failure;
}

/* Debug information that is damaged or vast costs only the source lines. */
static void collection_describe(struct collection *collection, double start)
{
    const char *failure =
        collection_unwind(collection, true, start + lines_seconds);
    size_t with_lines = collection->unwound_count;

    if (!failure)
        return;
    const char *last_failure =
        collection_unwind(collection, false, start + functions_seconds);
    for (size_t i = with_lines; i < collection->count; i++) {
        if (i < collection->unwound_count)
            buf_printf(&collection->texts[i], "    (no source lines: %s)\n",
                       failure);
        else
            rank_process_print_no_stack(&collection->samples[i], last_failure,
                                        &collection->texts[i]);
    }
}

static void collection_destroy(struct collection *collection)
{
    for (size_t i = 0; i < collection->count; i++) {
        sample_release(&collection->samples[i]);
        buf_release(&collection->texts[i]);
    }
    file_close(&collection->fd);
    free(collection->samples);
    free(collection->texts);
    free(collection->targets);
    free(collection);
}

static void *collection_main(void *arg)
{
    struct collection *collection = arg;
    struct stack_set *set = stack_set_create();
    struct buf packed = {0};
    double start = timer_now();

    collection_find_processes(collection);
    samples_take(collection->samples, collection->count, stop_seconds);
    if (collection->count > 0)
        collection_describe(collection, start);
    for (size_t i = 0; i < collection->count; i++)
        stack_set_add(set, collection->targets[i].world,
                      collection->targets[i].rank, collection->samples[i].pid,
                      buf_text(&collection->texts[i]));
    stack_set_pack(set, &packed);
    file_write_all(collection->fd, packed.data, packed.length);
    buf_release(&packed);
    stack_set_destroy(set);
    collection_destroy(collection);
    return NULL;
}

static void readable_cb(evutil_socket_t fd, short what, void *arg)
{
    struct collector *collector = arg;
    char chunk[4096];
    ssize_t got = read(fd, chunk, sizeof(chunk));

    if (got > 0) {
        buf_append(&collector->input, chunk, (size_t)got);
        return;
    }
    struct reader stacks =
        reader_of(buf_text(&collector->input), collector->input.length);
    event_del(collector->readable);
    collector->done(&stacks, collector->arg);
}

struct collector *collector_create(struct event_base *loop,
                                   struct collector_target *targets,
                                   size_t count, collector_f done, void *arg)
{
    struct collection *collection = xcalloc(1, sizeof(*collection));
    int ends[2] = {-1, -1};
    int rc = pipe2(ends, O_CLOEXEC);
    pthread_t thread;

    *collection = (struct collection){
        .fd = ends[1],
        .targets = targets,
        .count = count,
        .samples = xcalloc(count + 1, sizeof(struct process_sample)),
        .texts = xcalloc(count + 1, sizeof(struct buf))};
    if (rc < 0 ||
        pthread_create(&thread, NULL, collection_main, collection) != 0) {
        collection_destroy(collection);
        file_close(&ends[0]);
        return NULL;
    }
    pthread_detach(thread);
    struct collector *collector = xcalloc(1, sizeof(*collector));
    *collector = (struct collector){
        .fd = ends[0],
        .readable = xcheck(event_new(loop, ends[0], EV_READ | EV_PERSIST,
                                     readable_cb, collector)),
        .done = done,
        .arg = arg};
    event_add(collector->readable, NULL);
    return collector;
}

void collector_destroy(struct collector *collector)
{
    if (collector) {
        event_free(collector->readable);
        file_close(&collector->fd);
        buf_release(&collector->input);
        free(collector);
    }
}
