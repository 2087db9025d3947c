#include "io/line_merge.h"

#include <event2/event.h>

#include "unit.h"

enum { WINDOW = 16384, RANK_0 = 0, RANK_1 = 2, RANK_2 = 4 };

struct screen {
    struct event_base *loop;
    struct line_merge *merge;
    struct buf text;
};

static void emit_cb(int64_t stream, struct buf *bytes, size_t credit, void *arg)
{
    struct screen *screen = arg;

    buf_append(&screen->text, bytes->data, bytes->length);
    line_merge_written(screen->merge, stream, credit);
}

static void screen_open(struct screen *screen, bool label)
{
    *screen = (struct screen){.loop = event_base_new()};
    screen->merge = line_merge_create(
        screen->loop, &(struct line_merge_config){WINDOW, label}, emit_cb,
        screen);
}

static void screen_put(const struct screen *screen, int stream,
                       const char *text)
{
    line_merge_put(screen->merge, stream, text, strlen(text));
}

static char *screen_close(struct screen *screen)
{
    line_merge_destroy(screen->merge);
    event_base_free(screen->loop);
    return buf_take(&screen->text);
}

static void lines_stay_whole_and_are_labelled(void **state)
{
    struct screen screen;

    screen_open(&screen, true);
    screen_put(&screen, RANK_1, "one\ntw");
    screen_put(&screen, RANK_2, "a\n\nb");
    screen_put(&screen, RANK_1, "o\n");
    line_merge_end_all(screen.merge);
    screen_put(&screen, STREAM_OF_LAUNCHER, "end\n");
    assert_string_taken(screen_close(&screen),
                        "[1] one\n[2] a\n[2] \n[1] two\n[2] b\nend\n");
}

static void only_text_gets_a_newline_between_ranks(void **state)
{
    struct screen screen;

    screen_open(&screen, false);
    screen_put(&screen, RANK_0, "a");
    line_merge_put(screen.merge, RANK_1, "b\0", 2);
    screen_put(&screen, RANK_2, "c");
    line_merge_end_all(screen.merge);
    assert_int_equal(screen.text.length, 5);
    assert_memory_equal(screen.text.data, "a\nb\0c", 5);
    free(screen_close(&screen));
}

static void a_long_line_keeps_the_floor(void **state)
{
    char piece[WINDOW / 2 + 1] = "";
    struct screen screen;

    memset(piece, 'x', WINDOW / 2);
    screen_open(&screen, false);
    screen_put(&screen, RANK_1, piece);
    screen_put(&screen, RANK_2, "other\n");
    assert_int_equal(screen.text.length, WINDOW / 2);
    screen_put(&screen, RANK_1, "end\nnext");
    assert_string_equal(screen.text.data + WINDOW / 2, "end\nother\n");
    free(screen_close(&screen));
}

/* The loop returns once no timer is left. */
static void a_prompt_is_shown_and_then_gives_way(void **state)
{
    struct screen screen;

    screen_open(&screen, false);
    screen_put(&screen, RANK_0, "Name? ");
    screen_put(&screen, RANK_2, "half a ");
    event_base_dispatch(screen.loop);
    screen_put(&screen, RANK_1, "line\n");
    assert_string_equal(buf_text(&screen.text), "Name? ");
    event_base_dispatch(screen.loop);
    assert_string_taken(screen_close(&screen), "Name? \nline\n");
}

static void a_full_stdio_buffer_is_no_prompt(void **state)
{
    char block[4097] = "";
    struct screen screen;

    memset(block, 'x', 4096);
    block[4000] = '\n';
    screen_open(&screen, false);
    screen_put(&screen, RANK_0, block);
    event_base_dispatch(screen.loop);
    assert_int_equal(screen.text.length, 4001);
    free(screen_close(&screen));
}

UNIT_MAIN(TEST(lines_stay_whole_and_are_labelled),
          TEST(only_text_gets_a_newline_between_ranks),
          TEST(a_long_line_keeps_the_floor),
          TEST(a_prompt_is_shown_and_then_gives_way),
          TEST(a_full_stdio_buffer_is_no_prompt))
