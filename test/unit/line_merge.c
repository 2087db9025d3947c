/* Tests of src/io/line_merge.c, which merges the ranks' output in whole
 * lines. */
#include "io/line_merge.h"

#include <event2/event.h>

#include "unit.h"

enum { WINDOW = 16384, RANK_0 = 0, RANK_1 = 2, RANK_2 = 4 };

/* A line merger that collects its output in TEXT. */
struct fixture {
    struct event_base *loop;
    struct line_merge *merge;
    struct buf text;
};

static void emit_cb(int64_t stream, struct buf *bytes, size_t credit, void *arg)
{
    struct fixture *fixture = arg;

    buf_append(&fixture->text, bytes->data, bytes->length);
    line_merge_written(fixture->merge, stream, credit);
}

static void fixture_open(struct fixture *fixture, bool label)
{
    *fixture = (struct fixture){.loop = event_base_new()};
    fixture->merge = line_merge_create(
        fixture->loop, &(struct line_merge_config){WINDOW, label, false},
        emit_cb, fixture);
}

static void fixture_put(const struct fixture *fixture, int stream,
                        const char *text)
{
    line_merge_put(fixture->merge, stream, text, strlen(text));
}

static char *fixture_close(struct fixture *fixture)
{
    line_merge_destroy(fixture->merge);
    event_base_free(fixture->loop);
    return buf_take(&fixture->text);
}

static void lines_stay_whole_and_are_labelled(void **state)
{
    struct fixture fixture;

    fixture_open(&fixture, true);
    fixture_put(&fixture, RANK_1, "one\ntw");
    fixture_put(&fixture, RANK_2, "a\n\nb");
    fixture_put(&fixture, RANK_1, "o\n");
    line_merge_end_all(fixture.merge);
    fixture_put(&fixture, STREAM_OF_LAUNCHER, "end\n");
    assert_string_and_free(fixture_close(&fixture),
                           "[1] one\n[2] a\n[2] \n[1] two\n[2] b\nend\n");
}

static void a_newline_is_added_after_text_but_not_after_binary(void **state)
{
    struct fixture fixture;

    fixture_open(&fixture, false);
    fixture_put(&fixture, RANK_0, "a");
    line_merge_put(fixture.merge, RANK_1, "b\0", 2);
    fixture_put(&fixture, RANK_2, "c");
    line_merge_end_all(fixture.merge);
    assert_int_equal(fixture.text.length, 5);
    assert_memory_equal(fixture.text.data, "a\nb\0c", 5);
    free(fixture_close(&fixture));
}

static void a_long_line_is_not_interrupted_by_other_ranks(void **state)
{
    char piece[WINDOW / 2 + 1] = "";
    struct fixture fixture;

    memset(piece, 'x', WINDOW / 2);
    fixture_open(&fixture, false);
    fixture_put(&fixture, RANK_1, piece);
    fixture_put(&fixture, RANK_2, "other\n");
    assert_int_equal(fixture.text.length, WINDOW / 2);
    fixture_put(&fixture, RANK_1, "end\nnext");
    assert_string_equal(fixture.text.data + WINDOW / 2, "end\nother\n");
    free(fixture_close(&fixture));
}

static void a_large_chunk_continues_a_line_that_was_held_back(void **state)
{
    enum { SIZE = 100000 };
    struct fixture fixture;
    struct buf chunk = {0};

    memset(buf_extend(&chunk, SIZE), '\n', SIZE);
    buf_printf(&chunk, "next");
    fixture_open(&fixture, false);
    fixture_put(&fixture, RANK_1, "start");
    fixture_put(&fixture, RANK_2, "other\n");
    line_merge_take(fixture.merge, RANK_1, &chunk);
    assert_int_equal(chunk.length, 0);
    fixture_put(&fixture, RANK_2, "more\n");
    fixture_put(&fixture, RANK_1, " line\n");
    assert_memory_equal(fixture.text.data, "other\nstart\n", 12);
    assert_string_equal(fixture.text.data + 11 + SIZE, "more\nnext line\n");
    free(fixture_close(&fixture));
}

/* event_base_dispatch() returns after the merger's last timer has fired. */
static void a_prompt_is_shown_and_delays_other_ranks_briefly(void **state)
{
    struct fixture fixture;

    fixture_open(&fixture, false);
    fixture_put(&fixture, RANK_0, "Name? ");
    fixture_put(&fixture, RANK_2, "half a ");
    event_base_dispatch(fixture.loop);
    fixture_put(&fixture, RANK_1, "line\n");
    assert_string_equal(buf_text(&fixture.text), "Name? ");
    event_base_dispatch(fixture.loop);
    assert_string_and_free(fixture_close(&fixture), "Name? \nline\n");
}

static void a_full_stdio_buffer_is_not_treated_as_a_prompt(void **state)
{
    char block[4097] = "";
    struct fixture fixture;

    memset(block, 'x', 4096);
    block[4000] = '\n';
    fixture_open(&fixture, false);
    fixture_put(&fixture, RANK_0, block);
    event_base_dispatch(fixture.loop);
    assert_int_equal(fixture.text.length, 4001);
    free(fixture_close(&fixture));
}

UNIT_MAIN(TEST(lines_stay_whole_and_are_labelled),
          TEST(a_newline_is_added_after_text_but_not_after_binary),
          TEST(a_long_line_is_not_interrupted_by_other_ranks),
          TEST(a_large_chunk_continues_a_line_that_was_held_back),
          TEST(a_prompt_is_shown_and_delays_other_ranks_briefly),
          TEST(a_full_stdio_buffer_is_not_treated_as_a_prompt))
