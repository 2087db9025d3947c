/* The state of a step's command line while it is being read, the form of each
 * tool's table of options, and the setters that the tools have in common. */
#ifndef PCL_LAUNCHER_STEP_LINE_H
#define PCL_LAUNCHER_STEP_LINE_H

#include "job/proto/step_request.h"

enum step_answer { ANSWER_NONE, ANSWER_HELP, ANSWER_VERSION, ANSWER_MPI_LIST };

/* The files that replace the client's standard streams; NULL leaves one. */
struct step_streams {
    char *input;
    char *output;
    char *errors;
    bool appends;
    bool merges; /* without a file of its own, stderr follows stdout */
};

struct step_line {
    const char *name; /* the one that the executable was called by */
    struct step_request *request;
    /* This reads host files and lists of programs, as file_read() does. */
    int (*read_file)(const char *path, size_t limit, struct buf *out);

    /* The struct owns the remaining members, which start as zeros. */
    struct error error; /* the first one; the status is 0 if there is none */
    enum step_answer answer;
    struct step_streams streams;
    struct strv ignored; /* the options that had no effect */
    bool is_verbose;

    /* The option being applied, as typed, and the first of its two values. */
    char *spelling;
    char *key;

    /* What can be settled only after the last option. */
    struct strv hosts;    /* of the programs that name none */
    struct strv programs; /* the words of a file of programs */
    struct strv kept;     /* the variables that outlast drops_environment */
    bool drops_environment;
    bool has_program_environment;
    bool merges_hosts; /* a host's repeats add up at its first place */
    bool follows_list; /* each item of the host list is the next rank */
    bool ranks_by_slot;
    bool shows_all_gpus;
    int cpus_per_gpu;
};

enum step_values { NO_VALUE, ONE_VALUE, TWO_VALUES, OPTIONAL_VALUE };

struct step_option {
    const char *names; /* separated by spaces, without their dashes */
    enum step_values values;
    /* VALUE is the last value, or NULL.  A NULL function refuses the option. */
    void (*apply)(struct step_line *line, const char *value);
    const char *hint; /* for an option that is refused */
};

enum { STEP_TABLES_MAX = 2 };

struct step_tool {
    /* The first table that has a name decides.  Each ends with NULL names. */
    const struct step_option *tables[STEP_TABLES_MAX];
    bool uses_getopt;        /* options follow getopt_long()'s rules */
    const char *long_dashes; /* as --help shows them */
    const char *version;     /* how --version starts */
    enum distribution distribution;
    /* This runs after the last program, and may be NULL. */
    void (*finish)(struct step_line *line);
};

extern const struct step_tool mpirun_tool, hydra_tool, srun_tool;
extern const struct step_option hydra_options[];

/* Read ARGV as TOOL's command line, or as the launcher's own. */
void step_line_read(struct step_line *line, const struct step_tool *tool,
                    char *const *argv);
void step_line_read_native(struct step_line *line, char *const *argv);
void step_line_release(struct step_line *line);

/* Record an error, unless there is one already.  HINT may be NULL. */
void step_line_fail(struct step_line *line, const char *hint,
                    const char *format, ...) PRINTF_LIKE(3, 4);

/* Record that the current option needs EXPECTED and not VALUE, or that it is
 * not supported with VALUE, which may be NULL. */
void step_line_expect(struct step_line *line, const char *expected,
                      const char *value);
void step_line_refuse(struct step_line *line, const char *value,
                      const char *hint);

/* Store VALUE, from 1 to MAX, in a COUNT that holds for the whole step. */
void step_line_set_count(struct step_line *line, const char *value, int max,
                         int *count);

/* Return the program whose options are being read. */
struct app *step_line_app(const struct step_line *line);

/* Set the variable PREFIX + NAME to VALUE in EXPORTS. */
void step_line_export(struct step_line *line, struct strv *exports,
                      const char *prefix, const char *name, const char *value);

/* Add "NAME=VALUE" to EXPORTS, or keep the caller's value of "NAME". */
void step_line_export_item(struct step_line *line, struct strv *exports,
                           const char *item);

/* Send a stream to the file VALUE, whose name must have no pattern. */
void step_line_set_file(struct step_line *line, const char *value, char **path);

/* Append the lines of the file PATH to LINES, without their comments. */
void step_line_read_lines(struct step_line *line, const char *path,
                          struct strv *lines);

/* Return whether WORD is one of the space-separated WORDS, in any case. */
bool step_word_is(const char *word, const char *words);

void step_ignore(struct step_line *line, const char *value);
void step_set_ranks(struct step_line *line, const char *value);
void step_set_per_slot(struct step_line *line, const char *value);
void step_set_per_package(struct step_line *line, const char *value);
void step_set_cpus_per_rank(struct step_line *line, const char *value);
void step_set_oversubscribe(struct step_line *line, const char *value);
void step_set_cyclic(struct step_line *line, const char *value);
void step_set_no_local(struct step_line *line, const char *value);
void step_set_binding(struct step_line *line, const char *value);
void step_set_directory(struct step_line *line, const char *value);
void step_set_programs(struct step_line *line, const char *value);
void step_set_stdin(struct step_line *line, const char *value);
void step_set_timeout(struct step_line *line, const char *value);
void step_set_label(struct step_line *line, const char *value);
void step_set_report(struct step_line *line, const char *value);
void step_set_dry_run(struct step_line *line, const char *value);
void step_set_keep_going(struct step_line *line, const char *value);
void step_set_verbose(struct step_line *line, const char *value);
void step_set_help(struct step_line *line, const char *value);
void step_set_version(struct step_line *line, const char *value);

#endif
